package plugin

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

const leaseEvery = 5 * time.Second

// feed is the news of a watch.
type feed struct {
	changed, deleted chan *v1alpha1.CircuitBreaker
	// link has the result of each attempt to watch, and each failure to list.
	link   chan error
	leases chan []coordinationv1.Lease
	// synced reports whether every breaker of the first list has been sent.
	synced cache.InformerSynced
}

// follow sends news until ctx ends, and reconnects by itself. known is what the
// caller has already, so that it hears of one that goes before the watch begins.
func (c *cluster) follow(ctx context.Context, s *selection, known []report.Breaker) *feed {
	f := &feed{
		changed: make(chan *v1alpha1.CircuitBreaker), deleted: make(chan *v1alpha1.CircuitBreaker),
		link: make(chan error), leases: make(chan []coordinationv1.Lease),
	}
	forward := func(to chan<- *v1alpha1.CircuitBreaker, object any) {
		if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if cb, ok := object.(*v1alpha1.CircuitBreaker); ok && s.includes(cb) {
			send(ctx, to, cb)
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: c.listWatch(s, f.link),
		ObjectType:    &v1alpha1.CircuitBreaker{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { forward(f.changed, object) },
			UpdateFunc: func(_, object any) { forward(f.changed, object) },
			DeleteFunc: func(object any) { forward(f.deleted, object) },
		},
	})
	for _, b := range known {
		_ = store.Add(b.CircuitBreaker) // it fails only on an object with no metadata
	}
	f.synced = informer.HasSynced
	go informer.RunWithContext(ctx)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { send(ctx, f.leases, c.leasesIfAllowed(ctx)) }, leaseEvery)
	return f
}

// listWatch tells link how its requests fare, which an informer keeps to itself.
func (c *cluster) listWatch(s *selection, link chan<- error) *cache.ListWatch {
	client := c.breakers(s.namespace(c))
	narrow := func(o metav1.ListOptions) metav1.ListOptions {
		if o.LabelSelector = s.selector; len(s.names) == 1 {
			o.FieldSelector = "metadata.name=" + s.names[0]
		}
		return o
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list, err := client.List(ctx, narrow(o))
			if err != nil {
				send(ctx, link, c.explainError(err))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w, err := client.Watch(ctx, narrow(o))
			// A server that cannot stream the first list refuses, and is then asked for a plain one.
			if !apierrors.IsInvalid(err) {
				send(ctx, link, c.explainError(err))
			}
			return w, err
		},
	}
}

func send[T any](ctx context.Context, to chan<- T, news T) {
	select {
	case to <- news:
	case <-ctx.Done():
	}
}
