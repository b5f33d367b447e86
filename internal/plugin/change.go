package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/workqueue"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

const (
	writers        = 16
	defaultTimeout = 10 * time.Second
)

// verb is what lock, unlock and reset each add to the steps that they share.
type verb interface {
	// needed reports whether there is anything to write. Only unlock says no.
	needed(b report.Breaker) bool
	// caution returns what the user should know about changing b, or "".
	caution(b report.Breaker) string
	write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error)
	// asked says what was written, such as "unlocked".
	asked() string
	// outcome judges a status that has caught up with the spec. It returns "" and
	// no error if it is too soon to say.
	outcome(b report.Breaker) (string, error)
}

type changeOptions struct {
	selection
	keyFlag
	all, wait, dryRun bool
	timeout           time.Duration
}

func (o *changeOptions) addFlags(cmd *cobra.Command) {
	o.selection.addFlags(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Choose every breaker in the namespace")
	cmd.Flags().BoolVar(&o.wait, "wait", true, "Wait for the operator to confirm in status")
	cmd.Flags().DurationVar(&o.timeout, "timeout", defaultTimeout, "Stop waiting after this long with no confirmation")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Have the API server check the change, but store nothing")
}

func (o *changeOptions) parse(args []string) error {
	if err := o.selection.parse(args); err != nil {
		return err
	}
	switch chosen := len(o.names) > 0 || o.selector != ""; {
	case !chosen && !o.all:
		return errors.New("say which breakers: give names, --selector or --all")
	case chosen && o.all:
		return errors.New("give --all, or names or --selector, not both")
	case o.timeout <= 0:
		return errors.New("--timeout must be above zero; to not wait, give --wait=false")
	}
	return nil
}

// change is one breaker's way through a command.
type change struct {
	// Breaker is as it was last written or read.
	report.Breaker
	// result or err is set once there is no more to do.
	result string
	err    error
}

func (c *change) settled() bool { return c.result != "" || c.err != nil }

// change runs a verb, which prepare makes once the API server's time is known.
func (a *app) change(ctx context.Context, o *changeOptions, prepare func(now time.Time) (verb, error)) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	found, err := o.find(ctx, c)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errors.New(o.nothing(c))
	}
	v, err := prepare(c.clock.now())
	if err != nil {
		return err
	}
	needless := slices.DeleteFunc(slices.Clone(found), v.needed)
	found = slices.DeleteFunc(found, func(b report.Breaker) bool { return !v.needed(b) })
	a.sayNotLocked(needless, o)
	return a.conclude(carryOut(ctx, c, o, v, found))
}

// carryOut writes the change to each breaker, and waits for the operator. It
// prints nothing, as the live page uses it too.
func carryOut(ctx context.Context, c *cluster, o *changeOptions, v verb, found []report.Breaker) ([]*change, *remarks) {
	changes := make([]*change, len(found))
	for i, b := range found {
		changes[i] = &change{Breaker: b, err: errors.New("interrupted before it was changed")}
	}
	workqueue.ParallelizeUntil(ctx, writers, len(changes), func(i int) {
		changes[i] = apply(ctx, writer{c, o.dryRun}, v, found[i])
	})
	var cautions remarks
	for i, ch := range changes {
		if ch.settled() {
			continue
		}
		if words := v.caution(found[i]); words != "" {
			cautions.add(ch.Key(), words)
		}
		switch {
		case o.dryRun:
			ch.result = "would be " + v.asked() + " (dry run)"
		case !o.wait:
			ch.result = "is to be " + v.asked() + " (not confirmed)"
		}
	}
	confirm(ctx, c, o, v, changes)
	return changes, &cautions
}

// sayNotLocked names the breakers that the user named, and only counts others.
func (a *app) sayNotLocked(breakers []report.Breaker, o *changeOptions) {
	words := "not locked"
	if o.key != nil {
		words += report.ForKey(*o.key)
	}
	if len(o.names) == 0 && len(breakers) > 1 {
		a.out.print(fmt.Sprintf("%d breakers were %s\n", len(breakers), words))
		return
	}
	for _, b := range breakers {
		a.out.print(b.Key() + " was " + words + "\n")
	}
}

func apply(ctx context.Context, w writer, v verb, b report.Breaker) *change {
	written, err := v.write(ctx, w, b)
	if err != nil {
		return &change{Breaker: b, err: w.cluster.explainError(err)}
	}
	return &change{Breaker: report.Breaker{CircuitBreaker: written, Now: b.Now}}
}

// conclude prints what became of each breaker, and fails unless all went well.
func (a *app) conclude(changes []*change, cautions *remarks) error {
	style, failed := a.out.style(), 0
	var failures remarks
	for _, ch := range changes {
		if ch.err == nil {
			a.out.print(style.Line(ch.Key(), ch.result))
		} else {
			failed++
			failures.add(ch.Key(), ch.err.Error())
		}
	}
	for _, line := range cautions.lines() {
		a.warn(line)
	}
	for _, line := range failures.lines() {
		a.fail(errors.New(line))
	}
	switch {
	case failed == 0:
		return nil
	case len(changes) > 1:
		a.fail(fmt.Errorf("%d of %d breakers were not changed or not confirmed", failed, len(changes)))
	}
	return errReported
}
