package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// awaitRejecting waits until a new pod, which knows only what Redis holds, rejects.
func (r *resource) awaitRejecting() {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		p := lab.StartPod(r.t, lab.PodSpec{URL: r.redis.URL(), Node: "newcomer", Breaker: r.namespace + "/" + r.name})
		return errors.Join(p.Rejects(), lab.Sharing(true, p)(), p.Client.Close())
	})
}

// tripAndLeave trips the breaker with a pod that then exits, so that no pod can
// put the state back.
func (r *resource) tripAndLeave() {
	r.t.Helper()
	p := r.pod("node-a")
	p.Fail(3)
	r.awaitColor(red)
	lab.Must(r.t, p.Client.Close())
}

func TestTheOperatorThroughRedisFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	locked, tripped, doomed := s.create(t, "{lock: {color: Red}}"), s.create(t, longRed), s.create(t, "{}")
	pods := locked.pods("node-a", "node-b")
	tripped.reset("long-ago")
	tripped.tripAndLeave()
	restored := func() {
		t.Helper()
		locked.awaitRejecting()
		tripped.awaitRejecting()
		lab.Must(t, errors.Join(pods[0].Rejects(), pods[1].Rejects()))
		want(t, "trips", tripped.awaitColor(red).Status.Trips, 1)
		want(t, "the generation", locked.awaitColor(red).Generation, 1)
	}

	s.redis.Do("FLUSHALL")
	restored()
	locked.awaitEvents(1, "Restored")

	for _, fault := range []struct{ begin, end func() }{
		{s.redis.Freeze, s.redis.Thaw},
		{func() { s.redis.Do("CONFIG", "SET", "maxmemory", "1") }, func() { s.redis.Do("CONFIG", "SET", "maxmemory", "0") }},
	} {
		fault.begin()
		tripped.awaitColor(unknown)
		fault.end()
		restored()
	}

	s.redis.Kill()
	tripped.await(kubelab.HasColor(unknown),
		condition(v1alpha1.ConditionTripped, metav1.ConditionUnknown, v1alpha1.ReasonRedisUnavailable),
		condition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonConfigWritten))
	lab.Must(t, errors.Join(s.operator.Healthy(), holds(s.operator.Metrics(t), "signalbox_redis_up 0")))
	doomed.patch("{window: 10s}")
	doomed.await(condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, v1alpha1.ReasonRedisUnavailable))
	doomed.kubectl("delete", "--timeout", "10s")

	// With the operator's memory gone too, only status knows of the Red.
	s.operator.Kill()
	s.redis.Restart()
	s.operator = s.startOperator(t)
	restored()
	tripped.awaitEvents(1, "Reset")

	// A failover to a replica that still says Green.
	lagging := s.create(t, longRed)
	snapshot := s.redis.StartReplica()
	snapshot.Do("REPLICAOF", "NO", "ONE")
	lagging.tripAndLeave()
	snapshot.Do("CONFIG", "SET", "repl-diskless-sync-delay", "0")
	host, port := snapshot.HostPort()
	s.redis.Do("REPLICAOF", host, port)
	lab.Eventually(t, s.redis.Says("master_link_status:up", "INFO", "replication"))
	s.redis.Do("REPLICAOF", "NO", "ONE")
	lagging.awaitRejecting()
}

func TestWhileTheOperatorIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	busy, orphan, cutOff := s.create(t, shortRed), s.create(t, longRed), s.create(t, "{lock: {color: Red}}")
	orphan.tripAndLeave()
	link := proxy.Start(t, s.redis.Addr)
	lost := cutOff.podAt(link.URL(), "node-a")
	link.Cut()
	cutOff.kubectl("delete")
	lab.Eventually(t, func() error {
		uid, err := s.redis.Admin.HGet(t.Context(), cutOff.key("config"), "uid").Result()
		return errors.Join(err, lab.Equal("the marker's UID", uid, ""))
	})
	s.redis.Do("DEL", cutOff.key("config")) // the marker expires

	until := time.Now().Add(10 * time.Second).Truncate(time.Second)
	locked := s.create(t, fmt.Sprintf("{lock: {color: Red, until: %q}}", until.Format(time.RFC3339)))
	s.operator.Signal(syscall.SIGTERM)
	want(t, "the exit code", s.operator.ExitCode(), 0)

	waiting := locked.pod("node-a")
	orphan.kubectl("delete")
	elsewhere := "other:v1:{" + orphan.namespace + "/pay}:config"
	s.redis.Do("HSET", elsewhere, "uid", "x")
	p := busy.pod("node-a")
	for trips := range int64(3) {
		p.Fail(3)
		lab.Eventually(t, func() error {
			m := p.Metadata()
			return lab.Equal("having the shared trip", m.Trips == trips+1 && !m.Isolated, true)
		})
		p.Probe(lab.ErrDown)
		p.Probe(nil)
		lab.Eventually(t, lab.All(breaker.Green, p))
	}
	lab.Eventually(t, lab.All(breaker.Green, waiting))
	want(t, "the lock having lasted", time.Now().After(until.Add(-100*time.Millisecond)), true)

	s.operator = s.startOperator(t)
	busy.awaitEvents(3, "Recovered")
	busy.awaitEvents(3, "Tripped")
	busy.awaitEvents(6, "")
	locked.awaitColor(green)

	lab.Must(t, lost.Rejects())
	link.Heal()
	lab.Eventually(t, lab.All(breaker.Green, lost))
	for _, gone := range []*resource{orphan, cutOff} {
		lab.Eventually(t, func() error {
			return lab.Equal("the keys", s.redis.Do("KEYS", gone.key("*")), "["+gone.key("config")+"]")
		})
		want(t, "the marker lasting for ever", s.redis.Do("TTL", gone.key("config")) == "-1", false)
	}
	want(t, "another prefix's key", s.redis.Do("HGET", elsewhere, "uid"), "x")
}

func TestKillingTheLeaderDuringATripLosesNothing(t *testing.T) {
	t.Parallel()
	s := &site{Cluster: kubelab.Start(t), redis: lab.StartRedis(t, lab.DocumentedUserArgs(t, "signalbox")...)}
	leader := s.startOperator(t, "--leader-elect")
	r := s.create(t, longRed)
	s.operator = s.startOperator(t, "--leader-elect")
	pods := r.pods("node-a", "node-b")
	want(t, "a standby's metrics", r.series(), "")

	pods[0].Fail(2)
	leader.Kill()
	pods[1].Fail(1)
	lab.Eventually(t, lab.All(breaker.Red, pods...))
	want(t, "trips", r.awaitColor(red).Status.Trips, 1)
	r.awaitEvents(1, "Tripped")
	r.awaitSeries("signalbox_breaker_trips_total 1")
}

func TestASecondClusterOnOnePrefixStalls(t *testing.T) {
	t.Parallel()
	first := newSite(t)
	mine := first.create(t, longRed)
	mine.tripAndLeave()

	second := &site{Cluster: kubelab.Start(t), redis: first.redis}
	second.operator = second.startOperator(t)
	second.Kubectl(t, "create", "namespace", mine.namespace)
	theirs := &resource{second, t, mine.namespace, mine.name}
	theirs.apply("{}")
	stalled := condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonPrefixTaken)
	message := meta.FindStatusCondition(theirs.await(stalled).Status.Conditions, v1alpha1.ConditionStalled).Message
	lab.Must(t, holds(message, "SIGNALBOX_KEY_PREFIX", "--take-over-prefix-from="))
	mine.awaitRejecting()

	// Even if Redis is emptied while the first is not looking.
	first.operator.Freeze()
	first.redis.Do("FLUSHALL")
	lab.Consistently(t, 3*time.Second, func() error { return lab.Equal("keys", len(first.redis.Keys()), 0) })
	first.operator.Thaw()
	mine.awaitRejecting()
	theirs.await(stalled)

	second.operator.Kill()
	_, owner, _ := strings.Cut(message, "--take-over-prefix-from")
	second.startOperator(t, "--take-over-prefix-from"+owner)
	theirs.awaitColor(green)
	mine.await(stalled)
}

func TestAThousandDeletedBreakersLeaveOnlyKeysThatExpire(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.operator.Kill() // so that it finds them deleted, with no API request for each
	redis := lab.OpenStore(t, s.redis.URL())
	late := lab.StartPod(t, lab.PodSpec{URL: s.redis.URL(), Node: "node-a", Breaker: "unused"})
	var breakers []*breaker.Breaker
	for i := range 1000 {
		name := fmt.Sprint("pay-", i)
		lab.Define(t, redis, name, lab.Spec(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 1}, Recovery: breaker.Recovery{CoolOff: time.Hour}}))
		b, err := late.Client.Breaker(t.Context(), name)
		lab.Must(t, err)
		permit, err := b.Allow(t.Context())
		lab.Must(t, err)
		permit.Done(lab.ErrDown)
		breakers = append(breakers, b)
	}
	s.startOperator(t)
	lab.Within(t, 2*lab.Patience, func() (err error) {
		for _, b := range breakers {
			err = errors.Join(err, lab.Equal("the color of "+b.Name(), b.Color(), breaker.Green))
		}
		return err
	})
	lab.Must(t, late.Client.Close())
	for _, key := range s.redis.Keys() {
		want(t, key+" lasting for ever", s.redis.Do("TTL", key) == "-1", key == "signalbox:v1:owner")
	}
}

func TestBadSettingsStopTheOperatorWithNoPasswordShown(t *testing.T) {
	t.Parallel()
	for says, args := range map[string][]string{
		"no Redis is set":              nil,
		"percent-encode":               {"--redis-url", "redis://:hunter2/x@127.0.0.1:1"},
		"scheme is missing or unknown": {"--redis-url", "http://:hunter2@127.0.0.1:1"},
		"takes only flags":             {"redis://:hunter2@127.0.0.1:1"},
	} {
		operator := lab.Start(t, []string{"SIGNALBOX_REDIS_URL="}, kubelab.Build(t, "signalbox"), args...)
		want(t, "the exit code", operator.ExitCode(), 1)
		lab.Must(t, holds(operator.Output.String(), says))
		want(t, "showing the password", strings.Contains(operator.Output.String(), "hunter2"), false)
	}
}
