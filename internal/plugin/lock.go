package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// lockFlags is a lock as it was typed. A flag that was not given is nil.
type lockFlags struct {
	color, reason string
	span, until   *string
}

func (a *app) lockCommand() *cobra.Command {
	var (
		o           changeOptions
		flags       lockFlags
		span, until string
	)
	cmd := &cobra.Command{
		Use:   "lock (NAME... | -l SELECTOR | --all) --color COLOR",
		Short: "Hold breakers at Red or Green",
		Long: `Hold breakers at Red, which rejects every call, or at Green, which lets every call run.
The lock survives every sync of a manifest. It wins over a manifest's own lock, which applies again after it.`,
		Example: `  kubectl signalbox lock payments --color red --for 30m --reason "provider outage"
  kubectl signalbox lock webhooks --key hooks.example.com --color red
  kubectl signalbox lock -l team=shop --color green --until 2027-03-01T04:00:00Z`,
		ValidArgsFunction: a.completeNames(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An empty value, from a script's unset variable, must not mean "for ever".
			if cmd.Flags().Changed("for") {
				flags.span = &span
			}
			if cmd.Flags().Changed("until") {
				flags.until = &until
			}
			if err := o.parse(args); err != nil {
				return err
			}
			request, err := flags.parse()
			if err != nil {
				return err
			}
			request.key = o.key
			return a.change(cmd.Context(), &o, request.at)
		},
	}
	o.addFlags(cmd)
	a.addKeyFlag(cmd, &o.keyFlag)
	cmd.Flags().StringVar(&flags.color, "color", "", "Red or Green, in any case (required)")
	cmd.Flags().StringVar(&flags.reason, "reason", "", "Why; people and rejected callers see it")
	cmd.Flags().StringVar(&span, "for", "", "End the lock after this long, such as 30m or 1h30m")
	cmd.Flags().StringVar(&until, "until", "", "End the lock at this time, such as 2027-03-01T04:00:00Z")
	completeFlag(cmd, "color", cobra.FixedCompletions([]string{"red\tReject every call", "green\tLet every call run"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func parseColor(name string) (v1alpha1.Color, error) {
	for _, color := range []v1alpha1.Color{v1alpha1.ColorRed, v1alpha1.ColorGreen} {
		if strings.EqualFold(name, string(color)) {
			return color, nil
		}
	}
	const choice = "Red, to reject every call, or Green, to let every call run"
	if name == "" {
		return "", errors.New("give --color " + choice)
	}
	return "", fmt.Errorf("--color is %q, and must be %s", name, choice)
}

// lockRequest is a lock whose end has yet to be set against the time.
type lockRequest struct {
	lock  v1alpha1.Lock
	span  time.Duration
	until *time.Time
	// key is nil for a lock of the whole breaker.
	key *string
}

func (f lockFlags) parse() (lockRequest, error) {
	color, err := parseColor(f.color)
	r := lockRequest{lock: v1alpha1.Lock{Color: color, Reason: report.Clean(f.reason)}}
	switch length := utf8.RuneCountInString(f.reason); {
	case err != nil:
		return r, err
	case length > circuit.MaxText:
		return r, fmt.Errorf("--reason has %d characters, and may have %d", length, circuit.MaxText)
	case f.span != nil && f.until != nil:
		return r, errors.New("give --for or --until, not both")
	case f.span != nil:
		if r.span, err = time.ParseDuration(*f.span); err != nil || r.span < time.Second {
			return r, fmt.Errorf("--for is %q, and must be 1s or more with a unit of s, m or h, such as 30m or 48h", *f.span)
		}
	case f.until != nil:
		until, err := v1alpha1.ParseTime(*f.until)
		if err != nil {
			return r, fmt.Errorf("--until is %q, and must be an RFC 3339 time with a zone, such as 2027-03-01T04:00:00Z", *f.until)
		}
		r.until = &until
	}
	return r, nil
}

func (r lockRequest) at(now time.Time) (verb, error) {
	switch {
	case r.span > 0:
		r.lock.Until = now.Add(r.span).Round(time.Second).UTC().Format(time.RFC3339)
	case r.until == nil:
	case !r.until.After(now):
		return nil, fmt.Errorf("--until %s has passed: by the API server's clock it is %s", r.until.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	default:
		r.lock.Until = r.until.UTC().Format(time.RFC3339Nano)
	}
	if r.key != nil {
		return lockingKey{*r.key, r.lock}, nil
	}
	return locking(r.lock), nil
}

// locking is the verb lock.
type locking v1alpha1.Lock

func (locking) needed(report.Breaker) bool { return true }

func (l locking) asked() string { return report.DescribeLock((*v1alpha1.Lock)(&l)) }

func (l locking) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	return w.setLock(ctx, b, v1alpha1.Lock(l))
}

func (l locking) caution(b report.Breaker) string {
	var words []string
	if applier := b.LockApplier(); applier != "" && !b.Ended(b.Spec.Lock) {
		words = append(words, fmt.Sprintf("a manifest that %s applies has it %s. Yours wins, and that one applies again after it.",
			applier, report.DescribeLock(b.Spec.Lock)))
	}
	if old := b.Status.Lock; old != nil && *old != v1alpha1.Lock(l) && (b.UnderEmergencyLock() || b.LockApplier() == "") {
		words = append(words, strings.TrimSuffix("it was "+report.DescribeLock(old)+" ("+old.Reason+")", " ()")+". Your lock replaces that one.")
	}
	if offset := b.RedisSkew(); offset != "" && l.Until != "" {
		words = append(words, "Redis's clock ends the lock, and seems to be "+offset+".")
	}
	return strings.Join(words, " ")
}

func (l locking) outcome(b report.Breaker) (string, error) {
	switch {
	case b.Spec.EmergencyLock == nil || *b.Spec.EmergencyLock != v1alpha1.Lock(l):
		return "", errLockChanged
	case !b.UnderEmergencyLock():
		return "", fmt.Errorf("the lock is saved, but is not in force: by Redis's clock %s has already passed", l.Until)
	}
	return "is " + l.asked() + unattached(b), nil
}

var errLockChanged = errors.New("someone changed the lock again before the operator confirmed")

// unattached keeps a success from suggesting that any call was affected.
func unattached(b report.Breaker) string {
	if clients := b.Status.Clients; clients != nil && *clients == 0 {
		return "; no clients are attached"
	}
	return ""
}
