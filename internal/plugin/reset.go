package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

func (a *app) resetCommand() *cobra.Command {
	var o changeOptions
	cmd := &cobra.Command{
		Use:   "reset (NAME... | -l SELECTOR | --all)",
		Short: "Turn breakers Green with empty counts",
		Long: `Turn breakers Green with empty counts, without waiting for the cool-off or for probes.
A breaker trips again if calls still fail. A lock stays.
A reset of a breaker resets all its keys too.`,
		Example: `  kubectl signalbox reset payments
  kubectl signalbox reset webhooks --key hooks.example.com
  kubectl signalbox reset -l provider=acme -A`,
		ValidArgsFunction: a.completeNames(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.parse(args); err != nil {
				return err
			}
			return a.change(cmd.Context(), &o, func(now time.Time) (verb, error) {
				if o.key != nil {
					return resettingKey{*o.key, newReset(now).id}, nil
				}
				return newReset(now), nil
			})
		},
	}
	o.addFlags(cmd)
	a.addKeyFlag(cmd, &o.keyFlag)
	return cmd
}

// resetting is the verb reset.
type resetting struct{ id string }

func newReset(now time.Time) resetting {
	// The operator acts once for each value, and two resets may share a second.
	return resetting{now.UTC().Format(time.RFC3339) + "-" + rand.String(5)}
}

func (resetting) needed(report.Breaker) bool { return true }

func (resetting) asked() string { return "reset" }

func (r resetting) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	return w.annotate(ctx, b, v1alpha1.ResetAnnotation, r.id)
}

func (resetting) caution(b report.Breaker) string {
	if applier := b.ResetApplier(); applier != "" {
		return fmt.Sprintf("a manifest that %s applies sets %s, so the next sync may put its value back and reset the breaker again. "+
			"Remove the annotation in Git.", applier, v1alpha1.ResetAnnotation)
	}
	return ""
}

func (r resetting) outcome(b report.Breaker) (string, error) {
	handled := b.Status.LastHandledReset == r.id
	switch {
	case !handled && b.Annotations[v1alpha1.ResetAnnotation] != r.id:
		return "", errors.New("someone changed " + v1alpha1.ResetAnnotation + " again before the operator confirmed")
	case !handled:
		return "", nil
	case b.Status.Lock != nil:
		return "is reset, but still " + report.DescribeLock(b.Status.Lock), nil
	case b.Color() != v1alpha1.ColorGreen:
		return "was reset, and is " + string(b.Color()) + " again", nil
	}
	return "is reset, and Green", nil
}
