//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// site is one cluster with its Redis. Every resource is in namespace default.
type site struct {
	*kubelab.Cluster
	redis *lab.Redis
}

// install applies the CRD and the roles of a source tree.
func (s *site) install(t *testing.T, source string) {
	t.Helper()
	s.Kubectl(t, "apply", "-k", filepath.Join(source, "config", "crd"))
	s.Kubectl(t, "apply", "-k", filepath.Join(source, "config", "rbac"))
	s.Kubectl(t, "wait", "--for", "condition=Established", "crd", "--all")
}

// status waits until a resource's status has a color and so many trips. It does not hold
// the status to today's invariants, since the release may have written it.
func (s *site) status(t *testing.T, name string, color v1alpha1.Color, trips int64) v1alpha1.CircuitBreakerStatus {
	t.Helper()
	var cb v1alpha1.CircuitBreaker
	lab.Eventually(t, func() error {
		cb = v1alpha1.CircuitBreaker{}
		err := s.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &cb)
		return errors.Join(err, lab.Equal("the color of "+name, cb.Status.Color, color), lab.Equal("the trips of "+name, cb.Status.Trips, trips))
	})
	return cb.Status
}

// awaitTripEvents waits until a resource has n Events of trips.
func (s *site) awaitTripEvents(t *testing.T, name string, n int) {
	t.Helper()
	lab.Eventually(t, func() error {
		var events corev1.EventList
		err := s.Client.List(t.Context(), &events, client.InNamespace("default"), client.MatchingFields{"involvedObject.name": name, "reason": "Tripped"})
		return errors.Join(err, lab.Equal("the Tripped Events of "+name, len(events.Items), n))
	})
}

func (s *site) pod(t *testing.T, name string) *lab.Pod {
	t.Helper()
	return lab.StartPod(t, lab.PodSpec{URL: s.redis.URL(), Node: "new-node", Breaker: name})
}

func key(name, part string) string { return "signalbox:v1:{default/" + name + "}:" + part }

// unsent returns how many transitions of a breaker wait to become Events.
func (s *site) unsent(t *testing.T, name string) int64 {
	t.Helper()
	n, err := s.redis.Admin.LLen(t.Context(), key(name, "log")).Result()
	lab.Must(t, err)
	return n
}

// dump returns all that Redis holds of the breakers, as text.
func (s *site) dump(t *testing.T) string {
	t.Helper()
	var lines []string
	for _, key := range s.redis.Keys() {
		switch {
		case strings.HasSuffix(key, "}:log"):
			lines = append(lines, key+" "+s.redis.Do("LRANGE", key, 0, -1))
		case strings.Contains(key, "}:"):
			fields, err := s.redis.Admin.HGetAll(t.Context(), key).Result()
			lab.Must(t, err)
			for field, value := range fields {
				lines = append(lines, fmt.Sprintf("%s %s %q", key, field, value))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
