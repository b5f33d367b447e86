package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// memory is what the operator keeps of one resource between reconciles: the
// deadlines that it is timing, and the state to put back if Redis loses it. Only
// that resource's reconcile touches it.
type memory struct {
	uid      types.UID
	recalled bool
	mirror   store.Mirror
	hold     circuit.Hold
	// written is the last generation written to Redis.
	written      int64
	failingSince circuit.Instant

	// announced is the epoch up to which transitions have their Events, and
	// announcedYellow the last epoch whose Yellow has one.
	announced, announcedYellow uint64
}

func (o *operator) memoryOf(cb *v1alpha1.CircuitBreaker) *memory {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := client.ObjectKeyFromObject(cb)
	if m := o.memories[key]; m == nil || m.uid != cb.UID {
		o.memories[key] = &memory{uid: cb.UID}
	}
	return o.memories[key]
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
			LastFailure: trip.LastError,
		}}
	}
	if retry := timeOf(status.RecoveryScheduledAfter); !retry.IsZero() {
		left := min(retry.Sub(now.Wall), spec.Recovery.MaxCoolOff)
		state.Last.CoolOff = max(left, spec.Recovery.CoolOff)
		state.Last.Time, state.RetryAt = retry.Add(-state.Last.CoolOff), now.Watch.Add(max(0, left))
	}
	m.mirror = store.Mirror{State: state}
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
