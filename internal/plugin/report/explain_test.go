package report

import (
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

func TestExplainInATerminal(t *testing.T) {
	wantText(t, fixture(cooling).Explain(Style{Width: 80}, ""), `shop/payments is Red, since 2027-03-01T11:59:00Z (60s ago).

Why      It tripped at 2027-03-01T11:59:00Z (60s ago) by rule FailureRate: 31 of
         40 calls failed. The last failure was: HTTP 503.
Calls    Every call is rejected.
Next     It turns Yellow in 23s, at 2027-03-01T12:00:23Z. Yellow lets 1 probe
         through at a time. After 1 good probe it is Green; after 1 bad one it
         is Red again, for twice the last cool-off, up to 1m.
         To turn it Green now:
           kubectl signalbox reset payments -n shop
Clients  12 attached.
`)
}

func TestExplain(t *testing.T) {
	type cb = v1alpha1.CircuitBreaker
	for name, c := range map[string]struct {
		b    Breaker
		want []string
	}{
		"never tripped": {fixture(), []string{
			"It has never tripped.", "Every call runs.", "5 failures in a row, or on 50% of at least 20 calls in 1m failing", "2 failing nodes", "!Stale", "!Nodes", "!Clocks",
		}},
		"automatic": {fixture(automatic), []string{"It is automatic.", "for as long as that helps", "!It turns Red on"}},
		"dead": {fixture(automatic, open("Red", -time.Hour), func(cb *cb) { cb.Status.LastTrip.Rule, cb.Status.LastTrip.ConsecutiveFailures = "Dead", 12 }),
			[]string{"seemed dead: 12 calls in a row failed", "except the probes", "shows Red while probes fail", "as fast as they go well", "!Stale", "!Yellow"}},
		"hung": {fixture(automatic, open("Red", 0), func(cb *cb) { cb.Status.LastTrip.Rule, cb.Status.LastTrip.Unanswered = "Hung", 80 }),
			[]string{"seemed hung: 80 calls had started"}},
		"shedding": {fixture(automatic, admitting(40), condition(v1alpha1.ConditionShedding, "True", "Overloaded", "Calls queue up")),
			[]string{"has not been Green since", "Calls queue up.", "About 40% of calls run", "--color green --for 30m", "!never tripped", "!Probes"}},
		"ramping up":            {fixture(automatic, trippedOnce, admitting(10)), []string{"letting calls back in", "About 10% of calls run", "!cool-off"}},
		"a rule that must hold": {fixture(func(cb *cb) { cb.Spec.Trip.For = "2s" }), []string{"must hold for 2s"}},
		"a timed ramp":          {fixture(cooling, func(cb *cb) { cb.Spec.Recovery.RampUp = "30s" }), []string{"it lets calls back in over 30s;"}},
		"would have rejected":   {fixture(cooling, observing, func(cb *cb) { cb.Status.WouldReject = 3000 }), []string{"would have rejected at least 3000 calls"}},
		"other rules": {fixture(func(cb *cb) {
			cb.Spec.Window, cb.Spec.MinimumNodes = "30s", 1
			cb.Spec.Trip = v1alpha1.Trip{ConsecutiveFailures: 3, Failures: 100, SlowCallRate: &v1alpha1.SlowCallRate{SlowerThan: "2s"}}
		}), []string{"3 failures in a row within 30s", "100 failures in 30s", "taking over 2s", "!failing nodes"}},
		"recovered": {fixture(trippedOnce, func(cb *cb) { cb.Status.RecoveredAt = ago(time.Second) }), []string{"Probes succeeded", "!reset"}},
		"reset":     {fixture(trippedOnce, func(cb *cb) { cb.Status.RecoveredAt = ago(time.Hour) }), []string{"It was reset", "!Probes succeeded"}},
		"slow": {fixture(cooling, func(cb *cb) {
			cb.Status.LastTrip.Rule, cb.Status.LastTrip.SlowCalls, cb.Status.Trips = "SlowCallRate", 35, 4
		}),
			[]string{"35 of 40 calls were slow", "trip number 4"}},
		"failed recovery":   {fixture(cooling, func(cb *cb) { cb.Status.RecoveryStartedAt = ago(time.Second) }), []string{"that recovery failed"}},
		"an older recovery": {fixture(cooling, func(cb *cb) { cb.Status.RecoveryStartedAt = ago(time.Hour) }), []string{"!recovery failed"}},
		"Yellow": {fixture(open("Yellow", -time.Hour), func(cb *cb) {
			cb.Spec.Recovery = v1alpha1.Recovery{CoolOff: "30s", Successes: 3, AllowedFailures: 1, ConcurrentProbes: 2}
		}), []string{"until calls arrive", "2 probes through", "After 3 good probes", "after 2 bad ones it is Red again, for 30s.", "!Stale"}},
		"Observe":             {fixture(cooling, observing), []string{"Every call runs. In Observe mode", "!is rejected"}},
		"Observe, locked Red": {fixture(observing, locked("Red", "", 0)), []string{"Every call is rejected. A Red lock rejects in Observe mode too."}},
		"locked Red": {fixture(locked("Red", "maintenance", 30*time.Minute)), []string{
			`locked Red: "maintenance"`, "The lock ends in 30m, at 2027-03-01T12:30:00Z. The breaker is then Green.", "unlock payments -n shop",
		}},
		"locked Green over a trip": {fixture(cooling, locked("Green", "", 0)), []string{
			"no reason given", "Beneath the lock it is tripped", "no protection", "has no end", "needs good probes", "!turns Yellow",
		}},
		"locked from Git": {fixture(locked("Red", "", 0), managed("argocd-controller", "Update", lockFields, 0)), []string{"Argo CD applies", "!signalbox unlock"}},
		"lock ended": {fixture(locked("Green", "", -time.Hour), func(cb *cb) { cb.Status.Lock = nil }),
			[]string{"The lock in its spec ended at 2027-03-01T11:00:00Z", "!Stale"}},
		"Redis down": {fixture(cooling, locked("Red", "", 0), redisDown), []string{
			"is Unknown", "Redis refused the connection.", "last seen it was locked Red", "last seen it had tripped", "when Redis answers", "!Clients", "!Every call",
		}},
		"prefix taken":     {fixture(unknown(v1alpha1.ReasonPrefixTaken, "It belongs to cluster x")), []string{"belongs to cluster x.", "will not mend itself"}},
		"invalid spec":     {fixture(func(cb *cb) { cb.Spec.Window = "1d" }), []string{"until the spec is mended: window:"}},
		"never reconciled": {fixture(unreconciled), []string{"is Unknown.\n", "No operator has looked at it", "config in its code", "signalbox doctor"}},
		"overdue":          {fixture(open("Red", -time.Minute)), []string{"Status is behind: the cool-off should have ended", "was due to turn Yellow"}},
		"no clients":       {fixture(unused), []string{"protects nothing", `opening "payments" in namespace shop`}},
		"isolated":         {fixture(isolated(3, "a", "b")), []string{"Pods on a, b and 1 more are Red", "!Every call runs"}},
		"a bad dependency": {fixture(cooling, workloads(7)), []string{
			"Cause    Calls to the dependency fail across the fleet.", "12 attached: 2 of shop/app0 (1 rejecting), ", "and 2 more workloads.",
		}},
		"its only workload": {fixture(cooling, workloads(1)), []string{"then at that workload's last rollout"}},
		"a bad pod": {fixture(condition(v1alpha1.ConditionNodesIsolated, "True", v1alpha1.ReasonPodsFailingAlone, "Some pods of x")),
			[]string{"Pods     Some pods of x. Compare", "!DNS", "!Every call runs"}},
		"failures that trip nothing": {fixture(failing(30)), []string{"Noise    About 30% of calls fail.", "about 1200 a second", "!DNS"}},
		"those of an incident": {fixture(failing(30), func(cb *cb) {
			cb.Status.Incidents = []v1alpha1.Incident{{Start: *ago(time.Hour), End: ago(0), Cause: "Dead", Failed: 31, Rejected: 5200}}
		}), []string{"!Noise", "(Dead) began at 2027-03-01T11:00:00Z (60m ago) and lasted 1h, with 31 calls failed and 5200 rejected"}},
		"skewed":       {fixture(skewed("node-b")), []string{"node-b +7s. Skew never changes a color"}},
		"Redis skewed": {fixture(redisBehind), []string{"Redis's clock seems to be 2m behind"}},
	} {
		t.Run(name, func(t *testing.T) { wantWords(t, c.b.Explain(Style{}, ""), c.want...) })
	}
}
