package controllers

import (
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// memory is what the operator keeps of one resource between reconciles: the
// deadlines that it is timing, and the state to put back if Redis loses it. Only
// that resource's reconcile touches it.
type memory struct {
	uid      types.UID
	recalled bool
	mirror   protocol.Mirror
	lock     circuit.TimedLock
	// written is the last generation written to Redis.
	written      int64
	failingSince circuit.Instant
	// writtenTerm is the term in which that was done.
	writtenTerm int64
	shedding    shedding
	keys        keyBoard
	meter       meter
	// probedAt is when a probe was last seen running.
	probedAt circuit.Instant

	// announced is the epoch of the last trip, recovery or reset that was given an
	// Event, and reminded the id of the last reminder.
	announced        uint64
	reminded         string
	transitionEvents *rate.Limiter
}

func (o *operator) memoryOf(cb *v1alpha1.CircuitBreaker) *memory {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := client.ObjectKeyFromObject(cb)
	m := o.memories[key]
	if m != nil && m.uid == cb.UID {
		return m
	}
	if m != nil {
		o.writer.forget(m.uid)
	}
	m = &memory{uid: cb.UID, transitionEvents: rate.NewLimiter(rate.Every(transitionEventEvery), transitionEventBurst)}
	o.memories[key] = m
	o.listener.Add(storeName(key))
	return m
}

// forget drops all that is kept of a deleted resource.
func (o *operator) forget(key types.NamespacedName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if m := o.memories[key]; m != nil {
		o.writer.forget(m.uid)
	}
	delete(o.memories, key)
	delete(o.nextReads, key)
	o.listener.Remove(storeName(key))
	o.metrics.forget(key)
}

// recall starts the mirror off from status, which outlives both Redis's data and
// this process. Its version is zero, so any real state that has come as far wins.
func (m *memory) recall(cb *v1alpha1.CircuitBreaker, spec *circuit.Spec, now circuit.Moment) {
	if m.recalled {
		return
	}
	m.recalled = true
	status := &cb.Status
	state := circuit.State{
		Trips: status.Trips,
		// An epoch from the clock is one that no earlier history has used.
		Last:              circuit.Transition{Epoch: uint64(now.Wall.UnixMilli()), Kind: circuit.Created, Time: now.Wall, Author: author},
		RecoveryStartedAt: timeOf(status.RecoveryStartedAt),
		RecoveredAt:       timeOf(status.RecoveredAt),
	}
	if status.LastHandledReset != "" {
		state.ResetID = store.Digest(status.LastHandledReset)
	}
	if status.Since != nil && status.Color == v1alpha1.ColorGreen {
		state.Last.Time = status.Since.Time
	}
	if trip := status.LastTrip; trip != nil {
		state.LastTrip = circuit.Transition{Kind: circuit.Tripped, Time: trip.Time.Time, Cause: circuit.Cause{
			Rule:        trip.Rule,
			Counts:      circuit.Counts{Successes: trip.Successes, Failures: trip.Failures, SlowCalls: trip.SlowCalls, ConsecutiveFailures: trip.ConsecutiveFailures},
			LastFailure: trip.LastError, Unanswered: trip.Unanswered,
		}}
	}
	if retry := timeOf(status.RecoveryScheduledAfter); !retry.IsZero() {
		// The cool-off began no sooner than these, even if Redis's clock has stepped back since.
		left := min(retry.Sub(now.Wall), retry.Sub(state.LastTrip.Time), retry.Sub(state.RecoveryStartedAt), spec.Recovery.LongestCoolOff())
		state.Last.CoolOff = max(left, spec.Recovery.CoolOff, circuit.MinWait)
		state.Last.Time, state.WaitEnds = retry.Add(-state.Last.CoolOff), now.Mono.Add(max(0, left))
	}
	m.mirror = protocol.Mirror{State: state}
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
