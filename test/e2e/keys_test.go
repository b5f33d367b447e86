package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func failingKeys(n int32) check {
	return func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("failingKeysTotal", cb.Status.FailingKeysTotal, n)
	}
}

// There are more of them than one page of changes holds.
func manyDeadKeysAreFewWrites(t *testing.T, s *site) {
	const dead = 600
	r := s.create(t, longRed)
	pod := r.pods("node-a")[0]
	pod.On("first").Fail(3)
	r.await(failingKeys(1))
	for i := range dead - 1 {
		pod.On(fmt.Sprint(i, strings.Repeat("x", 1000))).Fail(3)
	}
	r.awaitSeries(fmt.Sprint("signalbox_breaker_failing_keys ", dead))
	r.awaitSeries(fmt.Sprint("signalbox_breaker_failed_calls_total ", 3*dead))
	r.patch("{perKey: {locks: [{key: abuser, color: Red}]}}") // what people ask for does not wait
	cb := r.await(kubelab.HasColor(green), failingKeys(dead+1))
	want(t, "the key that has failed longest", cb.Status.FailingKeys[0].Key, "first")

	lab.Must(t, pod.On("first").Rejects())
	r.awaitSeries(`signalbox_breaker_calls_total{verdict="rejected"} 1`)
	status, err := json.Marshal(r.await().Status)
	lab.Must(t, err)
	if events, series := len(r.events()), strings.Count(r.series(), "\n"); len(status) > 16_000 || events > 8 || series > 25 {
		t.Errorf("%d dead keys make %d bytes of status, %d Events and %d series", dead, len(status), events, series)
	}

	// Only under the breaker's own lock are its keys' calls an incident.
	want(t, "the incidents", len(r.await().Status.Incidents), 0)
	r.patch("{lock: {color: Red}}")
	sound := pod.On("sound")
	lab.Eventually(t, lab.All(breaker.Red, sound))
	for range 9 {
		lab.Must(t, sound.Rejects())
	}
	r.patch("{lock: null}")
	r.await(kubelab.HasColor(green), func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("rejected", cb.Status.Incidents[0].Rejected, 9)
	})
}

func aHundredLongKeyLocksFit(t *testing.T, s *site) {
	r := s.create(t, "{}")
	pod := r.pods("node-a")[0]
	// JSON writes each of these characters as six.
	key := func(i int) string { return fmt.Sprintf("%03d%s", i, strings.Repeat("<", 1021)) }
	cb := r.await()
	before := cb.DeepCopy()
	for i := range 100 {
		lock := v1alpha1.KeyLock{Key: key(i), Lock: v1alpha1.Lock{Color: red, Reason: strings.Repeat("<", 256)}}
		cb.Spec.PerKey.Locks = append(cb.Spec.PerKey.Locks, lock)
	}
	lab.Must(t, s.Client.Patch(t.Context(), cb, client.MergeFrom(before)))
	r.await(failingKeys(100))
	lab.Eventually(t, pod.On(key(99)).Rejects)
}
