package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// Pushes are only hints, and a dead client sends none. So a breaker in use is
	// read this often, and one that is not a little less.
	busyPoll, idlePoll = 10 * time.Second, 30 * time.Second
	retryAfter         = time.Second
	// errorGrace is how long one breaker's requests may fail before it is Unknown.
	errorGrace = 2 * time.Second
)

// Reconcile brings Redis in line with a resource, and its status in line with Redis.
func (o *operator) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var cb v1alpha1.CircuitBreaker
	if err := o.client.Get(ctx, req.NamespacedName, &cb); apierrors.IsNotFound(err) {
		return o.remove(ctx, req.NamespacedName), nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	m := o.memoryOf(&cb)
	seen := o.observe(ctx, &cb, m)
	if seen == nil {
		return ctrl.Result{RequeueAfter: retryAfter}, nil
	}
	o.noteSubscription(seen, o.listener.Refusal(nameOf(&cb)))
	nextRead := o.paceReads(req.NamespacedName, seen.problem == nil && (seen.troubled() || seen.keys.changing))

	wanted := cb.DeepCopy()
	var statusDue circuit.Instant
	wanted.Status, statusDue = wantedStatus(&cb, seen)
	o.metrics.update(wanted, seen)
	o.writer.setStatus(ctx, &cb, wanted)
	if seen.problem != nil {
		return o.nextLook(m, seen, nextRead, statusDue), nil
	}
	if seen.repaired != "" {
		o.writer.record(&cb, detail, event{id: store.NewID(), warning: true, reason: "Restored", message: seen.repaired, at: time.Now()})
	}
	for _, e := range seen.keys.events {
		o.writer.record(&cb, detail, e)
	}
	if err := o.announceTransitions(ctx, &cb, m, seen); err != nil {
		ctrl.LoggerFrom(ctx).Info("could not read the log of transitions; will try again", "cause", store.Describe(err))
		return ctrl.Result{RequeueAfter: retryAfter, Priority: new(detail)}, nil
	}
	return o.nextLook(m, seen, nextRead, statusDue), nil
}

// noteSubscription adds a refused subscription to what was seen. It is logged
// once, however many breakers it is true of.
func (o *operator) noteSubscription(seen *observation, refusal error) {
	if refusal == nil {
		return
	}
	seen.subscriptionRefused = store.Describe(refusal)
	o.logRefusal.Do(func() {
		ctrl.Log.Error(nil, "Redis refuses a subscription, so status follows by polling; each such breaker has the condition "+
			v1alpha1.ConditionDelayed, "cause", seen.subscriptionRefused)
	})
}

// observe returns what there is to say of a resource, or nil if it is too soon to say.
func (o *operator) observe(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory) *observation {
	spec, err := cb.Spec.Resolve()
	if err != nil {
		return &observation{problem: &problem{v1alpha1.ReasonInvalidSpec, text.Clean(err.Error(), 1024)}}
	}
	seen := &observation{spec: &spec}
	var term int64
	if term, seen.problem = o.session.standing(ctx); seen.problem == nil {
		err = o.exchange(ctx, cb, m, term, seen)
	}
	seen.written = m.written == cb.Generation
	now := o.clock.Now()
	var fence store.FencedError
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.As(err, &fence):
		o.session.fenced(term, fence.Term)
		return nil
	case err == nil:
		m.failingSince = 0
		return seen
	case m.failingSince == 0:
		m.failingSince = now
	}
	if now.Sub(m.failingSince) < errorGrace && !errors.Is(err, store.ErrNewerFormat) {
		return nil
	}
	seen.problem = redisProblem(err)
	return seen
}

// nextLook schedules the next reconcile, by the stopwatch.
func (o *operator) nextLook(m *memory, seen *observation, nextRead, statusDue circuit.Instant) ctrl.Result {
	switch {
	case m.failingSince != 0:
		return ctrl.Result{RequeueAfter: wait.Jitter(3*retryAfter, 0.5), Priority: new(routine)}
	case seen.problem != nil:
		return ctrl.Result{} // an edit or the session ends it
	}
	poll := idlePoll
	if len(seen.fleet.pods) > 0 || seen.troubled() || seen.lock != nil {
		poll = busyPoll
	}
	poll = wait.Jitter(poll, 0.1)
	at := seen.now.Mono
	_, recolorAt := seen.shownColor()
	if !seen.state.Tripped() {
		recolorAt = min(recolorAt, seen.state.NextChange(at)) // a timed ramp's next step
	}
	deadline, priority := max(nextRead, min(seen.state.Probes.NextExpiry(at), recolorAt, seen.fleet.recheckAt, seen.keys.recheckAt, statusDue)), detail
	if lockEnd := m.lock.Ends(at); lockEnd <= deadline {
		deadline, priority = lockEnd, asked
	}
	if deadline < at.Add(poll) {
		return ctrl.Result{RequeueAfter: max(time.Millisecond, deadline.Sub(o.clock.Now())), Priority: &priority}
	}
	return ctrl.Result{RequeueAfter: poll, Priority: new(routine)}
}

// remove clears up after a deleted resource. It has no finalizer, so deletion
// never waits for this.
func (o *operator) remove(ctx context.Context, key types.NamespacedName) ctrl.Result {
	o.forget(key)
	term, problem := o.session.standing(ctx)
	if problem != nil {
		return ctrl.Result{} // the sweep will find it
	}
	err := o.store.Delete(ctx, storeName(key), term)
	var fence store.FencedError
	switch {
	case err == nil:
		return ctrl.Result{}
	case errors.As(err, &fence):
		o.session.fenced(term, fence.Term)
	case errors.Is(err, store.ErrCorrupt):
		_ = o.store.Repair(ctx, storeName(key)) // the next try shows whether it worked
	}
	return ctrl.Result{RequeueAfter: wait.Jitter(3*retryAfter, 0.5)}
}

func storeName(key types.NamespacedName) store.Name {
	return store.Name{Namespace: key.Namespace, Name: key.Name}
}

func nameOf(cb *v1alpha1.CircuitBreaker) store.Name {
	return store.Name{Namespace: cb.Namespace, Name: cb.Name}
}

// observation is everything that a status is made from.
type observation struct {
	// spec is nil if the resource's is invalid.
	spec *circuit.Spec
	// written is whether this process has written this generation's config.
	written bool
	// problem, if set, is why the rest is not known.
	problem *problem
	// repaired says what had to be put back in Redis, if anything.
	repaired string
	// subscriptionRefused is Redis's answer, if it will not push news of this breaker.
	subscriptionRefused string

	now      circuit.Moment
	state    *circuit.State
	lock     *circuit.Lock
	color    circuit.Color
	totals   protocol.Totals
	traffic  period
	keys     keys
	fleet    fleet
	shedding shedding
	// probedAt is when a probe was last seen running.
	probedAt circuit.Instant
}

// troubled reports whether the state beneath any lock is one that changes often.
func (seen *observation) troubled() bool {
	return seen.state.Share(seen.now.Mono) < 1 || seen.shedding.reason != ""
}
