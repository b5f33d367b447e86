package report

import (
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// lease is written by a node whose clock is an hour behind.
func lease(namespace, holder string, since time.Duration) coordinationv1.Lease {
	return coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "signalbox", ManagedFields: []metav1.ManagedFieldsEntry{{Time: ago(since)}}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: noon.Add(-time.Hour - since)},
		},
	}
}

func working() *Install {
	return &Install{
		Now: noon, Server: "https://cluster", Breakers: []Breaker{fixture()},
		Leases: []coordinationv1.Lease{lease("ops", "pod-1", time.Second)},
		Deployments: []appsv1.Deployment{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "signalbox"},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{ReadyReplicas: 2},
		}},
	}
}

func TestDoctorOnAWorkingInstall(t *testing.T) {
	wantText(t, working().Diagnose().Render(Style{}), `ok    CRD       signalbox.dev/v1alpha1 is served at https://cluster.
ok    Operator  Deployment ops/signalbox has 2 of 2 replicas ready.
ok    Operator  The Lease in ops is held, and was renewed 1s ago.
ok    Breakers  Status is current in all namespaces (1 breaker: 1 Green).
ok    Redis     It answered the operator when status was last written.
ok    Clients   Workloads are attached to 1 breaker.
ok    Locks     None is in force.
ok    Clocks    Every measured node agrees with Redis.
ok    Access    You may read, watch, lock and reset breakers in all namespaces.

0 faults, 0 warnings.
`)
}

func TestDoctor(t *testing.T) {
	type step = func(*Install)
	with := func(traits ...trait) step { return func(in *Install) { in.Breakers = []Breaker{fixture(traits...)} } }
	many := func(traits ...trait) step {
		return func(in *Install) {
			in.Breakers = nil
			for i := range 5000 {
				in.Breakers = append(in.Breakers, fixture(append(traits, called(fmt.Sprint("b", i)))...))
			}
		}
	}
	pod := func(status corev1.PodStatus) step {
		return func(in *Install) {
			in.Pods = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "pod-1"}, Status: status}}
		}
	}
	ready := func(n int32) step { return func(in *Install) { in.Deployments[0].Status.ReadyReplicas = n } }
	noDeployment := func(in *Install) { in.Deployments = nil }
	noLease := func(in *Install) { in.Leases = nil }
	noBreakers := func(in *Install) { in.Breakers = nil }
	expired := func(in *Install) { in.Leases[0] = lease("ops", "pod-1", 5*time.Minute) }
	endless := locked("Green", "", 0)

	for name, c := range map[string]struct {
		steps            []step
		faults, warnings int
		want             string
	}{
		"a Red breaker is no fault": {[]step{with(cooling)}, 0, 0, "1 Red"},
		"no CRD":                    {[]step{func(in *Install) { in.NoCRD = true }}, 1, 0, "!Redis"},
		"no breakers":               {[]step{noBreakers}, 0, 1, "Redis was not checked"},
		"one replica down":          {[]step{ready(1)}, 0, 1, "1 of 2 replicas"},
		"image missing": {[]step{ready(0), noLease, pod(corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}},
		}})}, 1, 0, "Pod pod-1 is in ImagePullBackOff."},
		"no node": {[]step{ready(1), pod(corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room"},
		}})}, 0, 1, "has no node: no room."},
		"pods refused": {[]step{ready(0), noLease, func(in *Install) {
			in.Deployments[0].Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "quota"}}
		}}, 1, 0, "Pods cannot be created: quota."},
		"scaled to zero":      {[]step{ready(0), noLease, func(in *Install) { *in.Deployments[0].Spec.Replicas = 0 }}, 1, 0, "kubectl scale deployment signalbox -n ops"},
		"no election":         {[]step{noLease}, 0, 0, "!Lease"},
		"Lease expired":       {[]step{expired}, 1, 0, "No operator has held the Lease ops/signalbox for 5m"},
		"uninstalled":         {[]step{noDeployment, func(in *Install) { in.Leases[0] = lease("ops", "", 0) }}, 1, 0, "Install or start"},
		"two installs":        {[]step{func(in *Install) { in.Leases = append(in.Leases, lease("other", "pod-2", 0)) }}, 1, 0, "both ops and other"},
		"outside":             {[]step{noDeployment, noLease}, 0, 0, "outside the cluster"},
		"outside, old Lease":  {[]step{noDeployment, expired, with(statusWritten(time.Minute))}, 0, 0, "outside the cluster"},
		"outside, and dead":   {[]step{noDeployment, noLease, with(edited(time.Minute))}, 2, 0, "Status is stale on 1 breaker (shop/payments)"},
		"nothing at all":      {[]step{noDeployment, noLease, noBreakers}, 1, 1, "no sign in status"},
		"operator hidden":     {[]step{noDeployment, noLease, func(in *Install) { in.OperatorError = errors.New("forbidden") }}, 0, 1, "--operator-namespace"},
		"never reconciled":    {[]step{with(unreconciled)}, 1, 0, "kubectl logs -n ops"},
		"just edited":         {[]step{with(edited(time.Second))}, 0, 1, "a moment ago"},
		"Redis down":          {[]step{many(redisDown)}, 1, 0, "5000 breakers (shop/b0, shop/b1, shop/b2, shop/b3, shop/b4 and 4995 more). Redis refused"},
		"fenced":              {[]step{with(unknown(v1alpha1.ReasonFenced, "forbidden"))}, 1, 0, "get its Lease"},
		"unreadable":          {[]step{with(unknown(v1alpha1.ReasonUnreadableData, "newer"))}, 1, 0, "Upgrade the operator"},
		"invalid":             {[]step{with(unknown(v1alpha1.ReasonInvalidSpec, "window"))}, 1, 0, "Correct the spec"},
		"no clients":          {[]step{with(unused)}, 0, 1, "SIGNALBOX_REDIS_URL"},
		"forgotten lock":      {[]step{with(endless, managed(FieldManager, "Update", lockFields, 5*time.Hour))}, 0, 1, "for at least 5h"},
		"forgotten in Git":    {[]step{with(endless, managed("helm", "Update", lockFields, 5*time.Hour))}, 0, 1, "manifest that Helm applies"},
		"new lock, old color": {[]step{with(endless, managed(FieldManager, "Update", lockFields, time.Minute))}, 0, 0, "none looks forgotten"},
		"lock with an end":    {[]step{with(locked("Red", "", time.Hour))}, 0, 0, "none looks forgotten"},
		"many forgotten":      {[]step{many(endless)}, 0, 6, "The same goes for 4995 breakers"},
		"a node, named once":  {[]step{many(skewed("node-b"), isolated(1, "node-c"))}, 0, 2, "clock: node-b +7s.\n"},
		"Redis skewed":        {[]step{with(redisBehind)}, 0, 1, "2m behind, so locks end at the wrong time"},
		"own clock":           {[]step{func(in *Install) { in.Offset = skew.Offset{Value: time.Minute, Uncertainty: time.Second} }}, 0, 1, "+1m0s"},
		"a slow reply":        {[]step{func(in *Install) { in.Offset = skew.Offset{Value: 8 * time.Second, Uncertainty: 8 * time.Second} }}, 0, 0, "!This machine"},
		"read only":           {[]step{func(in *Install) { in.Denied = []string{"list", "watch", "patch"} }}, 0, 1, "may not list, watch or patch circuitbreakers in all namespaces. Without patch"},
	} {
		t.Run(name, func(t *testing.T) {
			in := working()
			for _, apply := range c.steps {
				apply(in)
			}
			found := in.Diagnose()
			wantWords(t, found.Render(Style{}), c.want, "\n"+Count(c.faults, "fault")+", "+Count(c.warnings, "warning"))
			for _, f := range found {
				if f.Level == Fault && f.Fix == "" {
					t.Errorf("%q has no fix", f.Text)
				}
			}
		})
	}
}
