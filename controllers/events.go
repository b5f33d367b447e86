package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// A breaker's trips and recoveries get this many Events at once, and then one
	// in each transitionEventEvery. Only a breaker that flaps runs out.
	transitionEventBurst = 10
	transitionEventEvery = 30 * time.Second
	// An outage that goes on has an Event at firstReminder, and then at each
	// multiple of remindEvery, which is well within the hour that Events are kept.
	firstReminder, remindEvery = time.Minute, 15 * time.Minute
)

// event is something to tell people about a breaker.
type event struct {
	// id tells it from every other event of the same reason on the resource.
	id              string
	warning         bool
	reason, message string
	at              time.Time
	// entry is what to remove from the breaker's log once the Event exists, or nil.
	entry *store.Logged
}

// announceTransitions gives Events to the start and end of each outage since the
// last reconcile, and now and then to one that goes on. Failed probes get none.
func (o *operator) announceTransitions(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory, seen *observation) error {
	if e, due := reminder(seen.state, seen.now.Wall); due && e.id != m.reminded {
		m.reminded = e.id
		o.writer.record(cb, routine, e)
	}
	latest := milestone(seen.state)
	allowance := int(m.transitionEvents.Tokens())
	if latest.Epoch == m.announced || allowance == 0 && latest.Kind != circuit.Reset {
		return nil
	}
	name := nameOf(cb)
	log, err := o.store.Log(ctx, name)
	if errors.Is(err, store.ErrCorrupt) {
		err = o.store.Repair(ctx, name)
	}
	if err != nil {
		return err
	}
	events, unannounced := transitionEvents(log, &seen.spec.Recovery, max(1, allowance))
	for _, entry := range unannounced {
		if err := o.store.Announced(ctx, name, entry); err != nil {
			return err
		}
	}
	for _, e := range events {
		if o.writer.record(cb, detail, e) {
			m.transitionEvents.Allow()
		}
	}
	m.announced = latest.Epoch
	return nil
}

// milestone returns the last transition that began or ended an outage.
func milestone(state *circuit.State) *circuit.Transition {
	if state.Tripped() {
		return &state.LastTrip
	}
	return &state.Last
}

// transitionEvents returns Events for the newest entries of a log that began or
// ended an outage, up to limit, and the entries that get none.
func transitionEvents(log []store.Logged, recovery *circuit.Recovery, limit int) (events []event, rest []store.Logged) {
	for _, entry := range slices.Backward(log) {
		if e, ok := transitionEvent(&entry.Transition, recovery); ok && len(events) < limit {
			e.entry = &entry
			events = append(events, e)
		} else {
			rest = append(rest, entry)
		}
	}
	slices.Reverse(events)
	return events, rest
}

func transitionEvent(t *circuit.Transition, recovery *circuit.Recovery) (event, bool) {
	e := event{id: fmt.Sprint(t.Epoch, t.Author), reason: string(t.Kind), at: t.Time}
	switch t.Kind {
	case circuit.Tripped:
		length := "for " + text.Duration(t.CoolOff)
		if t.Cause.RetryAfter > 0 {
			length += ", as the dependency asked"
		} else if recovery.Automatic() {
			length = "until a probe succeeds"
		}
		e.warning, e.message = true, fmt.Sprintf("Red %s. %s", length, describeTrip(t.Cause))
	case circuit.Recovered:
		outcome := "Green"
		if recovery.Automatic() || t.RampUp > 0 {
			outcome = "Letting calls back in"
		}
		e.message = fmt.Sprintf("%s: %d good and %d bad probes after rule %s", outcome, t.Cause.Successes, t.Cause.Failures, t.Cause.Rule)
	case circuit.Reset:
		e.message = "Green with empty counts, as " + v1alpha1.ResetAnnotation + " asked"
	default:
		return e, false
	}
	return e, true
}

// reminder returns the Event that says that probes still fail. Its id changes
// only when the next one is due.
func reminder(state *circuit.State, now time.Time) (event, bool) {
	age := state.Last.Time.Sub(state.LastTrip.Time)
	if state.Last.Kind != circuit.RecoveryFailed || age < firstReminder {
		return event{}, false
	}
	return event{
		id: fmt.Sprint(state.Trips, "/", int(age/remindEvery)), warning: true, reason: string(circuit.RecoveryFailed), at: now,
		message: "Probes still fail, " + text.Duration(age.Round(time.Second)) + " after the trip" + lastFailure(state.Last.Cause),
	}, true
}

// statusEvents returns the Events of a status write, other than transitions.
func statusEvents(old *v1alpha1.CircuitBreakerStatus, cb *v1alpha1.CircuitBreaker, now time.Time) (events []event) {
	tell := func(warning bool, reason, message string) {
		events = append(events, event{id: cb.ResourceVersion, warning: warning, reason: reason, message: message, at: now})
	}
	switch lock := cb.Status.Lock; {
	case equality.Semantic.DeepEqual(lock, old.Lock):
	case lock == nil:
		tell(false, "Unlocked", "The lock has ended, and the breaker is "+string(cb.Status.Color))
	default:
		message := "Locked " + string(lock.Color)
		if lock.Until != "" {
			message += " until " + lock.Until
		}
		if lock.Reason != "" {
			message += ": " + lock.Reason
		}
		tell(true, "Locked", message)
	}
	keyEvents(old, &cb.Status, tell)
	for _, kind := range []string{v1alpha1.ConditionShedding, v1alpha1.ConditionClockSkewed, v1alpha1.ConditionNodesIsolated, v1alpha1.ConditionStalled} {
		was, is := meta.FindStatusCondition(old.Conditions, kind), meta.FindStatusCondition(cb.Status.Conditions, kind)
		wasTrue := was != nil && was.Status == metav1.ConditionTrue
		switch {
		case is == nil:
		case is.Status == metav1.ConditionTrue && (!wasTrue || was.Message != is.Message):
			tell(true, is.Reason, is.Message)
		case is.Status != metav1.ConditionTrue && wasTrue:
			tell(false, is.Reason, is.Message)
		}
	}
	return events
}
