// Package controllers is the operator. It writes each CircuitBreaker's spec to
// Redis, and turns what Redis holds into status, Events and metrics.
//
// A resource is reconciled when it changes, when Redis pushes news of it, and at
// its next deadline. Pods trip and recover without the operator; the only changes
// of state that it makes are resets and repairs.
//
// Where it manages Redis's users, a second controller gives each namespace a
// user and a Secret.
//
// The package imports controller-runtime, the API types and the store.
package controllers

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// +kubebuilder:rbac:groups=signalbox.dev,resources=circuitbreakers,verbs=get;list;watch
// +kubebuilder:rbac:groups=signalbox.dev,resources=circuitbreakers/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create
// +kubebuilder:rbac:groups="",resources=namespaces,resourceNames=kube-system,verbs=get

const (
	workers = 16
	// clientsDebounce makes one status write of a rollout's many arrivals.
	clientsDebounce = 500 * time.Millisecond
	// Sweeps take a small share of the time, so they are rare on a Redis with many keys.
	minSweepGap, maxSweepGap, sweepShare = 10 * time.Second, 10 * time.Minute, 500
	// Probes and shedding change a troubled breaker's state many times a second. It is
	// read no more often than minReadGap, and all of them at troubledReadsPerSecond.
	minReadGap             = 250 * time.Millisecond
	troubledReadsPerSecond = 500
)

// Options configures the operator.
type Options struct {
	Store *store.Store
	// Clock is the Store's stopwatch.
	Clock *stopwatch.Clock
	// CheckLease asks the API server, and returns nil only if no other operator has replaced this one as leader.
	CheckLease func(context.Context) error
	// TakeOverFrom is another cluster's identity, whose stamp on the key prefix
	// this operator may replace.
	TakeOverFrom string
	// Users, if set, has the operator give each namespace a user of the Redis at
	// this endpoint, and a Secret that leads there.
	Users *store.Endpoint
	// Password, if set, is kept up to date while this process leads.
	Password *GeneratedPassword
}

type operator struct {
	client   client.Client
	store    *store.Store
	clock    *stopwatch.Clock
	session  *session
	metrics  *collector
	writer   *writer
	listener *store.Listener

	// refreshPassword does nothing unless the password is a generated one.
	refreshPassword func(context.Context)

	// queue is set before started is closed.
	queue   priorityqueue.PriorityQueue[reconcile.Request]
	started chan struct{}
	// resync asks for every resource to be reconciled, and for a sweep.
	resync     chan struct{}
	logRefusal sync.Once
	missing    missingEvents

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
	// nextReads has each troubled breaker, and the earliest time to read it again.
	nextReads map[types.NamespacedName]circuit.Instant
}

// Setup adds the operator to a manager. It does not wait for Redis. Once ctx has
// ended, it may be called again with another manager.
func Setup(ctx context.Context, mgr ctrl.Manager, opts Options) error {
	o := &operator{
		client:    mgr.GetClient(),
		clock:     opts.Clock,
		store:     opts.Store,
		started:   make(chan struct{}),
		resync:    make(chan struct{}, 1),
		memories:  make(map[types.NamespacedName]*memory),
		nextReads: make(map[types.NamespacedName]circuit.Instant),
	}
	// This namespace is as old as the cluster, so its UID serves as the cluster's.
	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return fmt.Errorf("reading the cluster's identity: %w", err)
	}
	o.session = newSession(opts, string(system.UID), o.requestResync)
	o.writer, o.listener = newWriter(ctx, o.client, o.store.Announced), o.store.ListenAsOperator(o.hear)
	o.metrics = newCollector(o.session, o.clock)
	o.refreshPassword = func(ctx context.Context) {
		if opts.Password != nil {
			opts.Password.refresh(ctx, mgr.GetAPIReader(), o.client)
		}
	}
	if opts.Users != nil {
		if err := o.setupCredentials(ctx, mgr, opts.Users); err != nil {
			return err
		}
	}
	if err := mgr.Add(manager.RunnableFunc(o.lead)); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.CircuitBreaker{}).
		Watches(&v1alpha1.CircuitBreaker{}, peopleFirst).
		WatchesRawSource(source.Func(o.takeQueue)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, UsePriorityQueue: new(true), SkipNameValidation: new(true)}).
		Complete(o)
}

func (o *operator) takeQueue(_ context.Context, queue requestQueue) error {
	var ok bool
	if o.queue, ok = queue.(priorityqueue.PriorityQueue[reconcile.Request]); !ok {
		return fmt.Errorf("the work queue is a %T, not a priority queue", queue)
	}
	close(o.started)
	return nil
}

// lead runs for as long as this process is the leader.
func (o *operator) lead(ctx context.Context) error {
	select {
	case <-o.started:
	case <-ctx.Done():
		return nil
	}
	if err := metrics.Registry.Register(o.metrics); err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	defer metrics.Registry.Unregister(o.metrics)
	var background sync.WaitGroup
	defer background.Wait()
	o.refreshPassword(ctx)
	background.Go(func() { wait.UntilWithContext(ctx, o.refreshPassword, readPasswordEvery) })
	background.Go(func() { o.session.run(ctx) })
	background.Go(func() { o.listener.Run(ctx) })
	background.Go(func() { o.writer.run(ctx) })

	sweep := time.NewTimer(minSweepGap)
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-o.resync:
			o.mu.Lock()
			for key := range o.memories {
				o.enqueue(key, detail, 0)
			}
			o.mu.Unlock()
			sweep.Reset(time.Second) // once things have settled
		case <-sweep.C:
			background.Go(func() {
				began := time.Now()
				if err := o.sweep(ctx); err != nil && ctx.Err() == nil {
					ctrl.Log.Info("could not sweep orphaned keys; will try again", "cause", store.Describe(err))
				}
				sweep.Reset(min(max(minSweepGap, sweepShare*time.Since(began)), maxSweepGap))
			})
		}
	}
}

// hear takes a hint from Redis.
func (o *operator) hear(m store.Message) {
	key := types.NamespacedName{Namespace: m.Name.Namespace, Name: m.Name.Name}
	o.mu.Lock()
	nextRead, troubled := o.nextReads[key]
	o.mu.Unlock()
	switch {
	case m.Name == store.Name{}:
		o.requestResync()
	case m.Kind == store.Stale:
		o.enqueue(key, routine, clientsDebounce)
	case troubled:
		o.enqueue(key, detail, nextRead.Sub(o.clock.Now()))
	case m.Kind == store.StateChanged:
		o.enqueue(key, alarm, 0)
	default:
		o.enqueue(key, detail, clientsDebounce)
	}
}

// paceReads notes that a breaker was read, and returns when hints may next have it read.
func (o *operator) paceReads(key types.NamespacedName, troubled bool) circuit.Instant {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !troubled {
		delete(o.nextReads, key)
		return 0
	}
	o.nextReads[key] = o.clock.Now().Add(max(minReadGap, time.Duration(len(o.nextReads))*time.Second/troubledReadsPerSecond))
	return o.nextReads[key]
}

func (o *operator) enqueue(key types.NamespacedName, priority int, after time.Duration) {
	o.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: after}, reconcile.Request{NamespacedName: key})
}

func (o *operator) requestResync() {
	select {
	case o.resync <- struct{}{}:
	default:
	}
}

// sweep has the keys of resources that were deleted unseen removed, by
// reconciling their names. That is also how a pod that missed a deletion hears of
// it: the keys that it writes lead here, and so to a new marker.
// The sweep also finds the lists of breakers that have no resource.
func (o *operator) sweep(ctx context.Context) error {
	if _, problem := o.session.standing(ctx); problem != nil {
		return nil // its end brings a resync
	}
	ctx, cancel := context.WithTimeout(ctx, maxSweepGap/2)
	defer cancel()
	names, err := o.store.Names(ctx)
	var missingIn []string
	o.mu.Lock()
	for name := range names {
		if key := (types.NamespacedName{Namespace: name.Namespace, Name: name.Name}); name.Name == store.MissingList {
			missingIn = append(missingIn, name.Namespace)
		} else if o.memories[key] == nil {
			o.enqueue(key, routine, 0)
		}
	}
	o.mu.Unlock()
	for _, namespace := range missingIn {
		err = cmp.Or(err, o.announceMissing(ctx, namespace))
	}
	return err
}
