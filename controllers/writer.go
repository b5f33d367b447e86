package controllers

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// The budget of writes. With the Lease's renewal, no second holds more than 20.
	writesPerSecond, writeBurst = 15, 2
	// statusGap is the least time between two budgeted writes of one status.
	statusGap = time.Second
	// alarmGap is how often one breaker's alarm may skip the budget.
	alarmGap = 10 * time.Minute
	// writeTimeout keeps one lost request from holding up the rest.
	writeTimeout = 10 * time.Second

	// maxWaitingEvents is how many Events of one breaker wait. The oldest give way.
	maxWaitingEvents = 16
	maxEventMessage  = 1024
)

// writer makes every write about a breaker to the API server.
//
// A status that answers a person, or that shows a new alarm, is written at once.
// Any other status, and every Event, waits its turn in one budget. A newer status
// replaces one that waits, so the backlog is bounded by the number of breakers.
type writer struct {
	client client.Client
	// announced removes an entry from a breaker's log in Redis.
	announced func(context.Context, store.Name, store.Logged) error
	budget    *rate.Limiter
	turns     priorityqueue.PriorityQueue[turn]
	stop      func()

	mu       sync.Mutex
	outboxes map[types.UID]*outbox
}

// turn is a place in the queue, for a breaker's status or else its oldest Event.
type turn struct {
	uid    types.UID
	status bool
}

// outbox is what has yet to be written of one breaker.
type outbox struct {
	breaker corev1.ObjectReference
	status  *statusChange
	events  []event

	writtenAt, alarmedAt time.Time
	// replaced is the resourceVersion that the last write replaced.
	replaced string
}

type statusChange struct{ old, wanted *v1alpha1.CircuitBreaker }

func newWriter(ctx context.Context, c client.Client, announced func(context.Context, store.Name, store.Logged) error) *writer {
	w := &writer{
		client: c, announced: announced, budget: rate.NewLimiter(writesPerSecond, writeBurst), outboxes: make(map[types.UID]*outbox),
		turns: priorityqueue.New("writes", func(o *priorityqueue.Opts[turn]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[turn](retryAfter, busyPoll)
		}),
	}
	w.stop = sync.OnceFunc(w.turns.ShutDown)
	context.AfterFunc(ctx, w.stop) // a standby never runs
	return w
}

// outboxOf needs w.mu held.
func (w *writer) outboxOf(cb *v1alpha1.CircuitBreaker) *outbox {
	if w.outboxes[cb.UID] == nil {
		w.outboxes[cb.UID] = &outbox{breaker: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "CircuitBreaker", Namespace: cb.Namespace, Name: cb.Name, UID: cb.UID,
		}}
	}
	return w.outboxes[cb.UID]
}

func (w *writer) forget(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.outboxes, uid)
}

// setStatus has the status of wanted written over that of old, now or in its turn.
func (w *writer) setStatus(ctx context.Context, old, wanted *v1alpha1.CircuitBreaker) {
	change, priority := &statusChange{old, wanted}, statusPriority(&old.Status, &wanted.Status)
	w.mu.Lock()
	box := w.outboxOf(old)
	// A cache that lacks our last write will get it, and that brings a reconcile.
	if old.ResourceVersion == box.replaced || equality.Semantic.DeepEqual(old.Status, wanted.Status) {
		box.status = nil
		w.mu.Unlock()
		return
	}
	now := priority == asked || priority == alarm && time.Since(box.alarmedAt) >= alarmGap
	wait := statusGap - time.Since(box.writtenAt)
	if box.status = change; now {
		box.status = nil
	}
	w.mu.Unlock()

	if now {
		if w.patch(ctx, box, change) == nil {
			return
		}
		w.keep(box, change)
	}
	w.turns.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: wait}, turn{old.UID, true})
}

// keep puts back a status that could not be written, unless a newer one waits.
func (w *writer) keep(box *outbox, change *statusChange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if box.status == nil {
		box.status = change
	}
}

// patch writes a status, and records the Events that go with it.
func (w *writer) patch(ctx context.Context, box *outbox, change *statusChange) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// The lock keeps a stale cache, or a deposed leader, from writing old news.
	// The version that beat ours is on its way, and will be reconciled.
	old, written := change.old, change.wanted.DeepCopy()
	err := w.client.Status().Patch(ctx, written, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	w.mu.Lock()
	if box.writtenAt = time.Now(); written.ResourceVersion != old.ResourceVersion {
		box.replaced = old.ResourceVersion
	}
	priority := statusPriority(&old.Status, &written.Status)
	if priority == alarm && time.Since(box.alarmedAt) >= alarmGap {
		box.alarmedAt = box.writtenAt
	}
	if box.status != nil && box.status.old.ResourceVersion == box.replaced {
		box.status = nil // it could only conflict
	}
	w.mu.Unlock()
	for _, e := range statusEvents(&old.Status, written, time.Now()) {
		w.add(box, priority, e)
	}
	return nil
}

// record logs an event now, and has its Event created in its turn. It reports
// false if the same event is waiting already.
func (w *writer) record(cb *v1alpha1.CircuitBreaker, priority int, e event) bool {
	w.mu.Lock()
	box := w.outboxOf(cb)
	w.mu.Unlock()
	return w.add(box, priority, e)
}

func (w *writer) add(box *outbox, priority int, e event) bool {
	w.mu.Lock()
	waiting := slices.ContainsFunc(box.events, e.same)
	if !waiting {
		box.events = append(box.events[max(0, len(box.events)+1-maxWaitingEvents):], e)
	}
	w.mu.Unlock()
	if waiting {
		return false
	}
	ctrl.Log.Info(e.message, "namespace", box.breaker.Namespace, "name", box.breaker.Name, "reason", e.reason)
	w.turns.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, turn{box.breaker.UID, false})
	return true
}

func (e event) same(other event) bool { return e.reason == other.reason && e.id == other.id }

// run spends the budget until ctx ends, one write at a time, so that a slow API
// server gets fewer still.
func (w *writer) run(ctx context.Context) {
	context.AfterFunc(ctx, w.stop)
	for failing := false; ; {
		t, priority, stopped := w.turns.GetWithPriority()
		if stopped {
			return
		}
		more, err := w.take(ctx, t)
		if err != nil && !failing && ctx.Err() == nil {
			ctrl.Log.Error(err, "cannot write to the API server; will keep trying")
		}
		if failing = err != nil; !failing {
			w.turns.Forget(t)
		}
		if failing || more {
			w.turns.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, RateLimited: failing}, t)
		}
		w.turns.Done(t)
	}
}

// take makes one turn's write, and reports whether the turn needs another.
func (w *writer) take(ctx context.Context, t turn) (more bool, err error) {
	w.mu.Lock()
	box := w.outboxes[t.uid]
	idle := box == nil || t.status && box.status == nil || !t.status && len(box.events) == 0
	w.mu.Unlock()
	if idle {
		return false, nil
	}
	if err := w.budget.Wait(ctx); err != nil {
		return false, err
	}
	if t.status {
		return false, w.writeStatus(ctx, box)
	}
	return w.writeEvent(ctx, box)
}

func (w *writer) writeStatus(ctx context.Context, box *outbox) error {
	w.mu.Lock()
	change := box.status
	if change != nil {
		box.status, box.writtenAt = nil, time.Now()
	}
	w.mu.Unlock()
	if change == nil {
		return nil
	}
	err := w.patch(ctx, box, change)
	if err != nil {
		w.keep(box, change)
	}
	return err
}

// writeEvent creates the oldest waiting Event. Its name comes from its id, so a
// second try or a second leader adds nothing. It is created directly because
// client-go's recorder merges similar Events and drops them in a burst.
func (w *writer) writeEvent(ctx context.Context, box *outbox) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	w.mu.Lock()
	e := box.events[0]
	w.mu.Unlock()
	switch err := w.client.Create(ctx, e.object(box.breaker)); {
	case err == nil, apierrors.IsAlreadyExists(err):
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err): // trying again would not help
	default:
		return true, err
	}
	if e.entry != nil {
		// An entry that stays in the log only leads to a second try.
		_ = w.announced(ctx, store.Name{Namespace: box.breaker.Namespace, Name: box.breaker.Name}, *e.entry)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	box.events = slices.DeleteFunc(box.events, e.same)
	return len(box.events) > 0, nil
}

func (e event) object(breaker corev1.ObjectReference) *corev1.Event {
	kind := corev1.EventTypeNormal
	if e.warning {
		kind = corev1.EventTypeWarning
	}
	stem := strings.TrimRight(breaker.Name[:min(len(breaker.Name), 200)], ".-")
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: breaker.Namespace, Name: stem + "." + store.Digest(string(breaker.UID)+e.reason+e.id)},
		InvolvedObject: breaker,
		Type:           kind, Reason: e.reason, Message: text.Clean(e.message, maxEventMessage),
		Source:         corev1.EventSource{Component: "signalbox"},
		FirstTimestamp: metav1.NewTime(e.at), LastTimestamp: metav1.NewTime(e.at), Count: 1,
	}
}
