package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func (r *resource) reset(value string) {
	r.t.Helper()
	r.kubectl("annotate", "--overwrite", v1alpha1.ResetAnnotation+"="+value)
	r.await(func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("lastHandledReset", cb.Status.LastHandledReset, value)
	})
}

func locksAndResetsReachEveryPod(t *testing.T, s *site) {
	r := s.create(t, longRed)
	pods := r.pods("node-a", "node-b")
	r.patch("{lock: {color: Red, reason: maintenance}}")
	lab.Eventually(t, lab.All(breaker.Red, pods...))
	_, err := pods[1].Allow(t.Context())
	lab.Must(t, holds(fmt.Sprint(err), "locked Red: maintenance"))
	r.await(kubelab.HasColor(red), condition(v1alpha1.ConditionTripped, metav1.ConditionFalse, v1alpha1.ReasonNotTripped))
	r.awaitEvents(1, "Locked: Locked Red: maintenance")
	r.patch("{lock: null}")
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	r.awaitEvents(1, "Unlocked")

	for i, value := range []string{"first", "second"} {
		pods[0].Fail(3)
		r.awaitColor(red)
		r.reset(value)
		r.awaitColor(green)
		lab.Eventually(t, lab.All(breaker.Green, pods...))
		want(t, "failures after a reset", pods[0].Metadata().Failures, 0)
		r.awaitEvents(i+1, "Reset")
	}
}

func aGreenLockHidesARedState(t *testing.T, s *site) {
	r := s.create(t, longRed)
	p := r.pod("node-a")
	p.Fail(3)
	r.awaitColor(red)
	r.patch(fmt.Sprintf("{lock: {color: Green, until: %q}}", time.Now().Add(8*time.Second).Format(time.RFC3339)))
	lab.Eventually(t, lab.All(breaker.Green, p))
	p.Fail(10)
	r.await(kubelab.HasColor(green), condition(v1alpha1.ConditionTripped, metav1.ConditionTrue, "ConsecutiveFailures"))
	want(t, "having a lock after its end", r.awaitColor(red).Status.Lock != nil, false)
	lab.Eventually(t, p.Rejects)
}

// everywhere returns all that has left the pods about the resource.
func (r *resource) everywhere() string {
	all := r.kubectl("get", "-o", "yaml") + strings.Join(r.events(), " ") + r.series() + r.operator.Output.String()
	for _, part := range []string{"config", "state", "pool", "clients"} {
		all += r.redis.Do("HGETALL", r.key(part))
	}
	return all + r.redis.Do("LRANGE", r.key("log"), 0, -1)
}

func errorTextStaysInTheProcess(t *testing.T, s *site) {
	for token, opts := range map[string][]breaker.Option{"kept-s3cr3t": nil, "shared-s3cr3t": {breaker.WithErrorText()}} {
		r := s.create(t, shortRed)
		p := lab.StartPod(t, lab.PodSpec{URL: s.redis.URL(), Node: "node-a", Breaker: r.namespace + "/pay", Options: opts})
		r.await(clients(1))
		leak := errors.New("GET /charge?token=" + token)
		p.Run(3, leak)
		r.awaitEvents(1, "Tripped")
		p.Probe(leak)
		lab.Eventually(t, func() error { return holds(s.redis.Do("HGET", r.key("state"), "body"), "RecoveryFailed") })
		want(t, token+" being found", strings.Contains(r.everywhere()+p.Log.String(), token), opts != nil)
	}
}

func usersTextStaysText(t *testing.T, s *site) {
	const hostile = "\x1b[2J\"}\n{{x}}%s\u202e"
	r := s.create(t, longRed)
	p := lab.StartPod(t, lab.PodSpec{
		URL: s.redis.URL(), Node: "node" + hostile + "\xff", Breaker: r.namespace + "/pay",
		Options: []breaker.Option{breaker.WithErrorText()}, Client: []breaker.ClientOption{offBy(time.Hour)},
	})
	r.await(condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonNodeClockSkewed))
	p.Run(3, errors.New(hostile))
	r.awaitEvents(1, "Tripped")
	r.patch(fmt.Sprintf("{lock: {color: Red, reason: %+q}}", hostile))
	r.awaitEvents(1, "Locked")
	status := r.await().Status
	for _, shown := range append(r.events(), status.Skew, status.Lock.Reason, status.LastTrip.LastError) {
		lab.Must(t, holds(shown, "{{x}}%s"))
		want(t, fmt.Sprintf("having a control character in %q", shown), strings.ContainsFunc(shown, func(c rune) bool { return !unicode.IsPrint(c) }), false)
	}
	r.awaitSeries("signalbox_breaker_node_clock_skewed")
}

func deletionLeavesOnlyAMarker(t *testing.T, s *site) {
	r := s.create(t, longRed)
	p := r.pod("node-a")
	p.Fail(3)
	r.awaitColor(red)
	r.kubectl("delete")
	lab.Eventually(t, lab.All(breaker.Green, p))
	want(t, "the keys", s.redis.Do("KEYS", r.key("*")), "["+r.key("config")+"]")
	lab.Eventually(t, func() error { return lab.Equal("its metrics", r.series(), "") })

	r.apply(longRed)
	want(t, "trips of a re-created name", r.await(kubelab.HasColor(green), clients(1)).Status.Trips, 0)
	p.Fail(3)
	r.awaitColor(red)
}

func corruptDataIsMended(t *testing.T, s *site) {
	r := s.create(t, longRed)
	p := r.pod("node-a")
	p.Fail(3)
	r.awaitColor(red)
	for _, command := range [][]any{
		{"HSET", r.key("state"), "body", "{"}, {"HSET", r.key("config"), "body", "[]"}, {"SET", r.key("pool"), "x"}, {"SET", r.key("state"), "x"},
	} {
		s.redis.Do(command...)
		s.redis.Do("PUBLISH", r.key("operator"), "state")
		lab.Eventually(t, func() error {
			lab.Must(t, p.Rejects())
			newcomer := lab.StartPod(t, lab.PodSpec{URL: s.redis.URL(), Node: "node-b", Breaker: r.namespace + "/pay"})
			return errors.Join(newcomer.Rejects(), lab.Sharing(true, newcomer)(), newcomer.Client.Close())
		})
	}
	want(t, "trips", r.awaitColor(red).Status.Trips, 1)
}

func aForgedLockIsUndone(t *testing.T, s *site) {
	locked, r := s.create(t, "{lock: {color: Red}}"), s.create(t, longRed)
	p := r.pod("node-a")
	s.redis.Do("HSET", r.key("config"), "body", s.redis.Do("HGET", locked.key("config"), "body"), "revision", "forged")
	r.awaitEvents(1, "Restored: This breaker's config in Redis was not the one that the operator wrote")
	lab.Eventually(t, lab.All(breaker.Green, p, r.pod("node-b")))
}

func aNewerFormatIsLeftAlone(t *testing.T, s *site) {
	const newer = `{"format":99}`
	r := s.create(t, longRed)
	s.redis.Do("HSET", r.key("state"), "body", newer)
	s.redis.Do("PUBLISH", r.key("operator"), "state")
	r.await(kubelab.HasColor(unknown), condition(v1alpha1.ConditionTripped, metav1.ConditionUnknown, v1alpha1.ReasonUnreadableData))
	want(t, "the state", s.redis.Do("HGET", r.key("state"), "body"), newer)
}
