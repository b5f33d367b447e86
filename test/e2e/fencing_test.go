package e2e_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

const ownerKey = "signalbox:v1:owner"

func newElectedSite(t *testing.T, redis *lab.Redis) *site {
	t.Helper()
	s := &site{Cluster: kubelab.Start(t), redis: redis}
	s.operator = s.StartOperator(t, redis.URL(), "--leader-elect")
	return s
}

// term returns the term that a key holds.
func (r *resource) term(key string) int64 {
	r.t.Helper()
	term, err := r.redis.Admin.HGet(r.t.Context(), key, "term").Int64()
	lab.Must(r.t, err)
	return term
}

// fence writes the config as a later leader would, and has the operator look at it.
func (r *resource) fence() (term int64) {
	r.t.Helper()
	term = r.term(r.key("config")) + time.Hour.Milliseconds()
	r.redis.Do("HSET", r.key("config"), "term", strconv.FormatInt(term, 10))
	r.patch("{lock: {color: Red}}")
	return term
}

func TestANewLeaderWritesThoughRedisClockHasSteppedBack(t *testing.T) {
	t.Parallel()
	redis, setClock := lab.StartRedisWithClock(t)
	s := newElectedSite(t, redis)
	r := s.create(t, "{}")
	old := r.term(r.key("config"))

	// The leader wrote the config into an emptied Redis, and died before it stamped it.
	s.operator.Kill()
	setClock(-time.Hour)
	redis.Do("DEL", ownerKey)
	r.patch("{lock: {color: Red}}")
	s.Kubectl(t, "delete", "lease", "signalbox", "--namespace", "signalbox-system") // to spare the wait for it
	s.operator = s.StartOperator(t, redis.URL(), "--leader-elect")
	r.awaitColor(red)
	r.awaitRejecting()
	want(t, "the term having grown", r.term(r.key("config")) > old, true)
}

func TestADeposedLeaderTakesNoLaterTerm(t *testing.T) {
	t.Parallel()
	s := newElectedSite(t, lab.StartRedis(t))
	r := s.create(t, "{}")
	own := r.term(ownerKey)
	s.Kubectl(t, "patch", "lease", "signalbox", "--namespace", "signalbox-system", "--type", "merge",
		"--patch", "spec: {holderIdentity: another, leaseDurationSeconds: 3600}")
	later := r.fence()
	lab.Eventually(t, func() error { return holds(s.operator.Output.String(), "later term", "leader election lost") })
	want(t, "the config's term", r.term(r.key("config")), later)
	want(t, "the stamp's term", r.term(ownerKey), own)
}

func TestFencingThatLastsShowsInStatus(t *testing.T) {
	t.Parallel()
	s := newElectedSite(t, lab.StartRedis(t))
	r := s.create(t, "{}")
	// A leader that may not read its Lease goes on renewing it, but cannot tell that it leads.
	allow := func(verbs string) {
		s.Kubectl(t, "patch", "role", "signalbox", "--namespace", "signalbox-system", "--type", "json",
			"--patch", `[{"op": "replace", "path": "/rules/1/verbs", "value": `+verbs+`}]`)
	}
	allow(`["update"]`)
	lab.Eventually(t, func() error {
		answer, _ := s.TryKubectl("", "auth", "can-i", "get", "lease/signalbox", "--namespace", "signalbox-system",
			"--as", "system:serviceaccount:signalbox-system:signalbox") // a no is an exit code of 1
		return lab.Equal("being allowed", strings.HasPrefix(answer, "yes"), false)
	})
	r.fence()
	r.await(kubelab.HasColor(unknown), condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, v1alpha1.ReasonFenced))
	lab.Must(t, errors.Join(s.operator.Healthy(), holds(s.operator.Output.String(), `"reason":"Fenced"`, "forbidden")))

	allow(`["get", "update"]`)
	r.await(kubelab.HasColor(red), condition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonConfigWritten))
}
