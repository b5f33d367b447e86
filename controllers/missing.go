package controllers

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// maxMissingEvents is how many Events of missing resources a namespace gets in a round.
const maxMissingEvents = 10

// missingEvents remembers the missing resources that have had their Event in this
// round of v1alpha1.NoResourceEvery.
type missingEvents struct {
	mu    sync.Mutex
	round time.Time
	told  map[string]map[store.Missing]bool // by namespace
}

func (e *missingEvents) due(m store.Missing, round time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !round.Equal(e.round) {
		e.round, e.told = round, make(map[string]map[store.Missing]bool)
	}
	namespace := m.Breaker.Namespace
	if e.told[namespace] == nil {
		e.told[namespace] = make(map[store.Missing]bool)
	}
	if e.told[namespace][m] || len(e.told[namespace]) == maxMissingEvents {
		return false
	}
	e.told[namespace][m] = true
	return true
}

// announceMissing gives an Event to each breaker that a workload opens in a namespace
// and that has no resource. There is no status to put that in, and doctor reads the Events.
func (o *operator) announceMissing(ctx context.Context, namespace string) error {
	list, err := o.store.TakeMissing(ctx, namespace)
	for _, m := range list {
		now := time.Now()
		round := now.Truncate(v1alpha1.NoResourceEvery)
		key := client.ObjectKey{Namespace: namespace, Name: m.Breaker.Name}
		if !apierrors.IsNotFound(o.client.Get(ctx, key, new(v1alpha1.CircuitBreaker))) || !o.missing.due(m, round) {
			continue
		}
		e := event{id: m.Workload + round.UTC().String(), warning: true, reason: v1alpha1.ReasonNoResource, at: now,
			message: "Workload " + m.Workload + " opens the breaker " + m.Breaker.String() + ", which has no resource"}
		ctrl.Log.Info(e.message, "namespace", namespace, "name", key.Name, "reason", e.reason)
		if err := o.writer.budget.Wait(ctx); err != nil {
			return err
		}
		// The log has it, and the next round tries again.
		_ = o.client.Create(ctx, e.object(corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "CircuitBreaker", Namespace: namespace, Name: key.Name,
		}))
	}
	return err
}
