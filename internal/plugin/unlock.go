package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

func (a *app) unlockCommand() *cobra.Command {
	var o changeOptions
	cmd := &cobra.Command{
		Use:   "unlock (NAME... | -l SELECTOR | --all)",
		Short: "Remove locks, so that breakers show their real state again",
		Long: `Remove locks, so that breakers show their real state again.
A manifest's lock that lies beneath an emergency lock stays, and applies again.`,
		Example: `  kubectl signalbox unlock payments
  kubectl signalbox unlock --all -A`,
		ValidArgsFunction: a.completeNames(func(b report.Breaker) bool {
			return b.Spec.Lock != nil || b.Spec.EmergencyLock != nil || len(b.Spec.PerKey.Locks)+len(b.Spec.EmergencyKeyLocks) > 0
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.parse(args); err != nil {
				return err
			}
			return a.change(cmd.Context(), &o, func(time.Time) (verb, error) {
				if o.key != nil {
					return unlockingKey(*o.key), nil
				}
				return unlocking{}, nil
			})
		},
	}
	o.addFlags(cmd)
	a.addKeyFlag(cmd, &o.keyFlag)
	return cmd
}

// unlocking is the verb unlock.
type unlocking struct{}

// A lock that is gone from the spec but not yet from status still holds the pods.
func (unlocking) needed(b report.Breaker) bool {
	return b.Spec.Lock != nil || b.Spec.EmergencyLock != nil || b.Status.Lock != nil
}

func (unlocking) asked() string { return "unlocked" }

func (unlocking) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	return w.removeLock(ctx, b)
}

func (unlocking) caution(b report.Breaker) string {
	if applier := b.LockApplier(); applier != "" && !b.HidesAppliedLock() {
		return fmt.Sprintf("its lock comes from a manifest that %s applies, and the next sync may put it back. "+
			"Remove spec.lock in Git, or suspend the sync.", applier)
	}
	return ""
}

func (unlocking) outcome(b report.Breaker) (string, error) {
	switch applier := b.LockApplier(); {
	case b.Spec.EmergencyLock != nil, b.Spec.Lock != nil && applier == "":
		return "", errLockChanged
	case b.Status.Lock != nil:
		return fmt.Sprintf("has no emergency lock, but is %s by a manifest that %s applies", report.DescribeLock(b.Status.Lock), applier), nil
	}
	return "is unlocked, and " + string(b.Color()), nil
}
