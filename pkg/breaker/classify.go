package breaker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// Default is a classifier's answer for an error that it has no opinion on. The
// call then counts as it would without that classifier.
const Default Outcome = math.MaxUint8

// ErrPanic is what to give Permit.Done for a call that did not return. It is a
// failure whatever the classifiers would say.
var ErrPanic = errors.New("panic")

// ErrStalled is the cause with which to cancel a call's context when the
// dependency has been silent for too long. The call is then a failure, as if its
// deadline had passed. After any other cancellation it is ignored.
var ErrStalled = errors.New("stalled")

// ending is how a call ended. It is a plain value, so that nothing under a lock
// holds a user's error or calls its methods.
type ending struct {
	outcome Outcome
	// class is as much of a failure as may leave the process.
	class string
	// timeout is whether a failed call ran out of time.
	timeout bool
	// throttled is whether the dependency refused the call for its rate or a quota.
	throttled bool
	// cancelled is whether the call is ignored because its caller stopped waiting.
	// It took at least as long as it ran, so it can still be slow.
	cancelled bool
	// ownRejection is whether the call is ignored because its own breaker rejected it further in.
	ownRejection bool
	// retryAfter is how long the dependency asked its callers to wait.
	retryAfter time.Duration
}

var panicked = ending{outcome: Failure, class: "panic"}

// ending decides what a call's error means. It runs the error's methods and the
// classifiers, so it must be called on the caller's goroutine and under no lock.
func (b *Breaker) ending(ctx context.Context, err error) ending {
	e := ending{outcome: Failure}
	switch a := err.(type) { //nolint:errorlint // adapters do not wrap it
	case nil:
		return ending{outcome: Success}
	case *answer.Answer:
		if err = a.Err; a.Context != nil {
			ctx = a.Context
		}
		e = ending{outcome: a.Outcome, class: a.Class, timeout: a.Timeout, throttled: a.Throttled, retryAfter: a.RetryAfter}
	default:
		if err == ErrPanic { //nolint:errorlint // it is never wrapped
			return panicked
		}
	}
	var found findings
	found.inspect(err)
	if found.blameless {
		by := found.rejection
		return ending{outcome: Ignored, ownRejection: by != nil && by.Name == b.label && by.Key == b.key}
	}
	gone := ctx.Err()
	if gone == context.Canceled && e.outcome != Success {
		if context.Cause(ctx) != ErrStalled { //nolint:errorlint // wrapped, it is some other call's error
			return ending{outcome: Ignored, cancelled: true}
		}
		err, e.outcome, e.class = ErrStalled, Failure, "stalled"
	}
	if !found.malformed { // on which errors.Is would panic, or never return
		e.outcome = b.overrule(err, e.outcome)
	}
	e.throttled = e.throttled || found.throttled
	e.retryAfter = min(max(e.retryAfter, found.retryAfter, 0), circuit.MaxDuration)
	if e.outcome != Failure {
		e.class, e.timeout = "", false
		return e
	}
	e.timeout = e.timeout || found.timeout || gone != nil
	e.class = cmp.Or(e.class, found.class(e.timeout))
	if b.options.errorText && !found.malformed {
		e.class = withText(e.class, err)
	}
	return e
}

// overrule applies IgnoreErrors, the classifiers and CountOnly, in that order.
func (b *Breaker) overrule(err error, outcome Outcome) Outcome {
	o := &b.options
	if len(o.ignore) > 0 && matches(err, o.ignore) {
		return Ignored
	}
	for _, classify := range o.classifiers {
		switch answered := b.ask(classify, err); answered {
		case Success, Ignored:
			return answered
		case Failure:
			outcome = Failure
		}
	}
	switch {
	case o.countOnly == nil:
	case matches(err, o.countOnly):
		return Failure
	case outcome == Failure:
		return Ignored
	}
	return outcome
}

func (b *Breaker) ask(classify func(error) Outcome, err error) (outcome Outcome) {
	outcome = Default
	defer func() {
		if recover() != nil && !b.classifierPanicked.Swap(true) {
			b.client.log(slog.LevelError, "a circuit breaker's classifier panicked; this is logged once", "breaker", b.label, "stack", string(debug.Stack()))
		}
	}()
	return classify(err)
}

func matches(err error, targets []error) bool {
	defer func() { _ = recover() }() // an Is method that panics has not matched
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func withText(class string, err error) (words string) {
	words = class
	defer func() { _ = recover() }() // an Error method that panics has no text
	if said := err.Error(); said != class {
		words = text.Clean(class+": "+said[:min(len(said), 2*circuit.MaxText)], circuit.MaxText)
	}
	return words
}
