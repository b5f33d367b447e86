package plugin_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const fiveInARow = "{recovery: {coolOff: 10m}, trip: {consecutiveFailures: 5}}"

// member starts a pod of a workload that runs in the breaker's namespace.
func (in *install) member(t *testing.T, namespace, workload, node string) *lab.Pod {
	t.Helper()
	return in.attach(t, namespace, node, breaker.WithNamespace(namespace), breaker.WithWorkload(workload))
}

func testBadWorkload(t *testing.T, in *install) {
	in.ready(t, "rollout", "payments", fiveInARow)
	var sound, misconfigured []*lab.Pod
	for _, node := range []string{"node-a", "node-b"} {
		sound, misconfigured = append(sound, in.member(t, "rollout", "cart", node)), append(misconfigured, in.member(t, "rollout", "checkout", node))
	}
	for i := range sound {
		sound[i].Succeed(10)
		misconfigured[i].Fail(5)
	}
	in.Await(t, "rollout", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("the workloads", fmt.Sprint(cb.Status.Workloads), "[{checkout rollout 2 2} {cart rollout 2 0}]")
	})

	in.succeeds(t, "explain payments -n rollout").omits("node-").omits("DNS").prints(`is Green`,
		`^Workload +Pods of rollout/checkout are Red by themselves`, `^Clients +4 attached: 2 of rollout/checkout \(2 rejecting\), 2 of rollout/cart\.`)
	in.succeeds(t, "doctor -n rollout").omits("node-").prints(`^warn +Workload +Pods of rollout/checkout`, `^0 faults, 1 warning`)
	in.succeeds(t, "status -n rollout").prints(`isolated workload: rollout/checkout$`)
	lab.Eventually(t, func() error {
		return matches(in.Kubectl(t, "events", "-n", "rollout"), `WorkloadsFailingAlone .* in workload rollout/checkout$`)
	})
}

func testNoise(t *testing.T, in *install) {
	in.ready(t, "noise", "payments", "{recovery: {coolOff: 10m}, trip: {consecutiveFailures: 7}}")
	pods := []*lab.Pod{in.member(t, "noise", "cart", "node-a"), in.member(t, "noise", "cart", "node-b"), in.member(t, "noise", "checkout", "node-c")}
	// Three calls in ten fail, until chance gives one pod seven in a row. The others then
	// succeed, which is just what would make that pod's node or workload look broken.
	dice := rand.New(rand.NewPCG(1, 1))
	for n := 0; pods[0].Color() == breaker.Green && pods[1].Color() == breaker.Green && pods[2].Color() == breaker.Green; n++ {
		if dice.Float64() < 0.3 {
			pods[n%3].Try(lab.ErrDown)
		} else {
			pods[n%3].Try(nil)
		}
	}
	for _, p := range pods {
		p.Try(nil)
	}
	in.Await(t, "noise", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("NodesIsolated", kubelab.Condition(cb, v1alpha1.ConditionNodesIsolated), metav1.ConditionTrue)
	})
	in.succeeds(t, "explain payments -n noise").omits("node-").omits("Workload").prints(`^Noise +Some pods are Red by themselves by chance`)
	in.succeeds(t, "doctor -n noise").omits("node-").prints(`^warn +Noise `, `^0 faults, 1 warning`)
}

func testHistory(t *testing.T, in *install) {
	pod := in.tripped(t, "history")
	for range 7 {
		lab.Must(t, pod.Rejects())
	}
	in.succeeds(t, "history -n history").prints(`^payments +\S+Z +\d+s so far +ConsecutiveFailures `)
	in.succeeds(t, "lock payments -n history --color red --reason", "on call")
	in.succeeds(t, "reset payments -n history")
	in.succeeds(t, "unlock payments -n history")
	in.Await(t, "history", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("rejected", cb.Status.Incidents[0].Rejected, 7)
	})
	in.succeeds(t, "reset payments -n history")

	in.succeeds(t, "history payments -n history").complains().prints(`\ANAME +START +LASTED +CAUSE +FAILED +REJECTED +DETAIL\n` +
		`payments +\S+Z +- +Reset +0 +0\n` +
		`payments .* ConsecutiveFailures +5 +7 +Tripped by rule .*; locked Red after \d+s \(on call\); reset after \d+s; unlocked after \d+s\n\z`)
	in.succeeds(t, "history -n history -o json").prints(`"name": "payments"`, `"rejected": 7`, `"kind": "LockedRed"`)
	in.succeeds(t, "explain payments -n history").prints(`^History +The last incident \(ConsecutiveFailures\) .* 5 calls failed and 7 rejected`)
	in.ready(t, "history", "quiet", "{}")
	in.succeeds(t, "history quiet -n history").complains("No incident is on record")
}

func testTypo(t *testing.T, in *install) {
	in.ready(t, "typo", "payments", "{}")
	pod := in.member(t, "typo", "checkout", "node-a")
	_, err := pod.Client.Breaker(t.Context(), "paymnets")
	lab.Must(t, err)
	lab.Eventually(t, func() error { return matches(in.Kubectl(t, "events", "-n", "typo"), "NoResource") })
	in.succeeds(t, "doctor -n typo").prints(`^warn +Names +Workload typo/checkout opens the breaker typo/paymnets, which has no resource`)

	in.ready(t, "typo", "paymnets", "{}")
	in.succeeds(t, "doctor -n typo").omits("has no resource")
}
