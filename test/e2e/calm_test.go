package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// The benchmarks time the lock, and have 2,000 such breakers too.
func TestAHundredDeadDependenciesAreAFewWrites(t *testing.T) {
	t.Parallel()
	const dead = 100
	s := newSite(t)
	bystander := s.create(t, longRed)
	pod := bystander.pod("node-a")
	var manifests []string
	for i := range dead {
		manifests = append(manifests, kubelab.Manifest("default", fmt.Sprint("dead-", i), shortRed))
	}
	s.Apply(t, strings.Join(manifests, "---\n"), "--server-side")
	var breakers []*breaker.Breaker
	for i := range dead {
		s.Await(t, "default", fmt.Sprint("dead-", i), kubelab.HasColor(green))
		b, err := pod.Client.Breaker(t.Context(), fmt.Sprint("dead-", i))
		lab.Must(t, err)
		breakers = append(breakers, b)
	}
	var caller sync.WaitGroup
	t.Cleanup(caller.Wait)
	caller.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			for _, b := range breakers {
				_ = b.Do(context.Background(), func(context.Context) error { return lab.ErrDown })
			}
		}
	})
	for i := range dead {
		s.Await(t, "default", fmt.Sprint("dead-", i), kubelab.HasColor(red))
	}

	began, writes := time.Now(), s.operator.Writes(t)
	bystander.patch("{lock: {color: Red}}")
	lab.Eventually(t, pod.Rejects)
	oneEventEach := func() error {
		var events corev1.EventList
		err := s.Client.List(t.Context(), &events, client.InNamespace("default"), client.MatchingFields{"source": "signalbox"})
		return errors.Join(err, lab.Equal("the number of Events", len(events.Items), dead))
	}
	lab.Eventually(t, oneEventEach)
	lab.Consistently(t, 2*time.Second, oneEventEach)
	if writes, took := s.operator.Writes(t)-writes, time.Since(began); float64(writes) > 20*took.Seconds() {
		t.Errorf("the operator made %d writes in %v", writes, took)
	}
	status := s.Await(t, "default", "dead-0", kubelab.HasColor(red)).Status
	want(t, "since", status.Since.Time, status.LastTrip.Time.Time)
}

func TestTheOperatorOutlastsTheAPIServer(t *testing.T) {
	t.Parallel()
	s := &site{Cluster: kubelab.Start(t), redis: lab.StartRedis(t, lab.DocumentedUserArgs(t, "signalbox")...)}
	address := strings.Trim(strings.TrimPrefix(s.Config.Host, "https://"), "/")
	link := proxy.Start(t, address)
	through := []string{"--leader-elect", "--kubeconfig", s.KubeconfigAt(t, "https://"+link.Addr(), "signalbox-system", "signalbox")}
	leader := s.startOperator(t, through...)
	r := s.create(t, longRed)
	pod := r.pod("node-a")

	link.Cut()
	late := s.startOperator(t, through...)
	lab.Eventually(t, func() error { return holds(leader.Output.String(), "leader election lost") })
	pod.Fail(3)
	lab.Consistently(t, 2*time.Second, func() error { return errors.Join(leader.Healthy(), late.Healthy()) })
	late.Kill()
	link.Heal()
	r.awaitColor(red)
	r.awaitEvents(1, "Tripped")
	lab.Eventually(t, func() error { return holds(leader.Metrics(t), "signalbox_redis_up 1") })
}

func TestTheOperatorNeedsNoPatternsAndShowsARefusedSubscription(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.redis.Do("ACL", "SETUSER", "signalbox", "-subscribe")
	first, second := s.create(t, longRed), s.create(t, longRed)
	for _, r := range []*resource{first, second} {
		r.await(condition(v1alpha1.ConditionDelayed, metav1.ConditionTrue, v1alpha1.ReasonSubscriptionRefused))
	}
	want(t, "the lines that say so", strings.Count(s.operator.Output.String(), "refuses a subscription"), 1)

	s.redis.Do("ACL", "SETUSER", "signalbox", "+subscribe")
	first.await(func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("Delayed", kubelab.Condition(cb, v1alpha1.ConditionDelayed), "")
	})
	want(t, "the patterns", s.redis.Do("PUBSUB", "NUMPAT"), "0")
	first.kubectl("delete")
	lab.Eventually(t, func() error {
		return lab.Equal("the channels", s.redis.Do("PUBSUB", "CHANNELS"), "["+second.key("operator")+"]")
	})
}
