package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const maxEventMessage = 1024

// event is something to tell people about a breaker.
type event struct {
	// id tells it from every other event of the same reason on the resource.
	id              string
	warning         bool
	reason, message string
	at              time.Time
}

// record logs an event and creates its Event. The Event's name comes from its id,
// so a second try or a second leader adds nothing. It is created directly because
// client-go's recorder merges similar Events and drops them in a burst.
func (o *operator) record(ctx context.Context, cb *v1alpha1.CircuitBreaker, e event) error {
	kind := corev1.EventTypeNormal
	if e.warning {
		kind = corev1.EventTypeWarning
	}
	stem := strings.TrimRight(cb.Name[:min(len(cb.Name), 200)], ".-")
	err := o.client.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cb.Namespace, Name: stem + "." + store.Digest(string(cb.UID)+e.reason+e.id)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "CircuitBreaker", Namespace: cb.Namespace, Name: cb.Name, UID: cb.UID,
		},
		Type: kind, Reason: e.reason, Message: text.Clean(e.message, maxEventMessage),
		Source:         corev1.EventSource{Component: "signalbox"},
		FirstTimestamp: metav1.NewTime(e.at), LastTimestamp: metav1.NewTime(e.at), Count: 1,
	})
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case err == nil, apierrors.IsForbidden(err), apierrors.IsInvalid(err): // trying again would not help
		ctrl.LoggerFrom(ctx).Info(e.message, "reason", e.reason)
		return nil
	}
	return err
}

// announceTransitions gives an Event to each transition in the breaker's log,
// however many there have been since the last reconcile.
func (o *operator) announceTransitions(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory, seen *observation) error {
	name, state := storeName(client.ObjectKeyFromObject(cb)), seen.state
	yellow := func(epoch uint64, at time.Time) error {
		if m.announcedYellow == epoch {
			return nil
		}
		err := o.record(ctx, cb, event{fmt.Sprint(epoch), false, "CoolOffEnded", "Yellow: the cool-off has ended, and a call may probe", at})
		if err == nil {
			m.announcedYellow = epoch
		}
		return err
	}
	if m.announced != state.Last.Epoch {
		log, err := o.store.Log(ctx, name)
		if errors.Is(err, store.ErrCorrupt) {
			err = o.store.Repair(ctx, name)
		}
		for _, entry := range log {
			if err == nil && entry.Kind.Probed() {
				err = yellow(entry.Epoch-1, entry.Time)
			}
			if e, known := transitionEvent(&entry.Transition); err == nil && known {
				err = o.record(ctx, cb, e)
			}
			if err == nil {
				err = o.store.Announced(ctx, name, entry)
			}
		}
		if err != nil {
			return err
		}
		m.announced = state.Last.Epoch
	}
	if seen.color == circuit.Yellow {
		return yellow(state.Last.Epoch, seen.now.Wall)
	}
	return nil
}

func transitionEvent(t *circuit.Transition) (event, bool) {
	e := event{id: fmt.Sprint(t.Epoch, t.Author), warning: t.CoolOff > 0, reason: string(t.Kind), at: t.Time}
	probes := fmt.Sprintf("%d good and %d bad probes after rule %s", t.Cause.Successes, t.Cause.Failures, t.Cause.Rule)
	switch t.Kind {
	case circuit.Tripped:
		e.message = fmt.Sprintf("Red for %s. %s", text.Duration(t.CoolOff), describeTrip(t.Cause))
	case circuit.RecoveryFailed:
		e.message = fmt.Sprintf("Red again for %s: %s%s", text.Duration(t.CoolOff), probes, lastFailure(t.Cause))
	case circuit.Recovered:
		e.message = "Green: " + probes
	case circuit.Reset:
		e.message = "Green with empty counts, as " + v1alpha1.ResetAnnotation + " asked"
	default:
		return e, false
	}
	return e, true
}

// announceStatus gives Events to the changes that a status write made, other
// than transitions.
func (o *operator) announceStatus(ctx context.Context, old *v1alpha1.CircuitBreakerStatus, cb *v1alpha1.CircuitBreaker) {
	tell := func(warning bool, reason, message string) {
		o.recordOrLog(ctx, cb, event{cb.ResourceVersion, warning, reason, message, time.Now()})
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
	for _, kind := range []string{v1alpha1.ConditionClockSkewed, v1alpha1.ConditionNodesIsolated, v1alpha1.ConditionStalled} {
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
}

// recordOrLog is record for an event that is not worth another reconcile.
func (o *operator) recordOrLog(ctx context.Context, cb *v1alpha1.CircuitBreaker, e event) {
	if err := o.record(ctx, cb, e); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "could not record an Event", "reason", e.reason, "message", e.message)
	}
}
