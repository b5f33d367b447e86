package controllers

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	kubeevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// The priorities, of both reconciles and writes to the API server.
const (
	// asked is a person's edit, lock, reset or deletion.
	asked = 100
	// alarm is a Green breaker that has begun to reject calls.
	alarm = 20
	// recolor is any other change of color, but for one between Red and Yellow in a trip.
	recolor = 10
	// detail is the rest of what is new, such as the number of clients.
	detail = 0
	// routine is polling, the first list of resources, and reminders.
	routine = handler.LowPriority
	// figures is traffic, and the counts of an incident that goes on.
	figures = routine - 1
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// peopleFirst puts people's changes ahead of whatever else is queued.
var peopleFirst = handler.Funcs{
	UpdateFunc: func(_ context.Context, e kubeevent.UpdateEvent, queue requestQueue) {
		if edited(e.ObjectOld, e.ObjectNew) {
			addAsked(queue, e.ObjectNew)
		}
	},
	DeleteFunc: func(_ context.Context, e kubeevent.DeleteEvent, queue requestQueue) { addAsked(queue, e.Object) },
}

func addAsked(queue requestQueue, cb client.Object) {
	if queue, ok := queue.(priorityqueue.PriorityQueue[reconcile.Request]); ok { // takeQueue refuses any other
		queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(asked)}, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cb)})
	}
}

func edited(old, cb client.Object) bool {
	return old.GetGeneration() != cb.GetGeneration() || slices.ContainsFunc(
		[]string{v1alpha1.ResetAnnotation, v1alpha1.ResetKeyAnnotation, v1alpha1.ShowKeyAnnotation},
		func(name string) bool { return old.GetAnnotations()[name] != cb.GetAnnotations()[name] })
}

// statusPriority says how much it matters that a change of status is written.
func statusPriority(old, wanted *v1alpha1.CircuitBreakerStatus) int {
	switch {
	case old.ObservedGeneration != wanted.ObservedGeneration, old.LastHandledReset != wanted.LastHandledReset,
		old.LastHandledKeyReset != wanted.LastHandledKeyReset, wanted.ShownKey != nil && wanted.ShownKey.Key != keyName(old.ShownKey),
		!equality.Semantic.DeepEqual(old.Lock, wanted.Lock):
		return asked
	case onlyFiguresDiffer(old, wanted):
		return figures
	case old.Color == wanted.Color:
		return detail
	case probing(old) && probing(wanted):
		return detail // slow probes turn it Red and Yellow without end, which must not starve Events
	case old.Color == v1alpha1.ColorGreen && wanted.Color != v1alpha1.ColorUnknown:
		return alarm
	}
	return recolor
}

func probing(s *v1alpha1.CircuitBreakerStatus) bool {
	return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionTripped)
}

func onlyFiguresDiffer(old, wanted *v1alpha1.CircuitBreakerStatus) bool {
	same := equality.Semantic.DeepEqual
	return (!same(old.Traffic, wanted.Traffic) || !same(old.IncidentTotals, wanted.IncidentTotals)) && same(withoutFigures(old), withoutFigures(wanted))
}

func withoutFigures(s *v1alpha1.CircuitBreakerStatus) *v1alpha1.CircuitBreakerStatus {
	s = s.DeepCopy()
	if s.Traffic, s.IncidentTotals = nil, nil; len(s.Incidents) > 0 && s.Incidents[0].End == nil {
		s.Incidents[0].Failed, s.Incidents[0].Rejected = 0, 0
	}
	return s
}
