package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// TestOnAHealthySite runs the stories that can share one cluster and one Redis.
func TestOnAHealthySite(t *testing.T) {
	s := newSite(t)
	for name, story := range map[string]func(*testing.T, *site){
		"from apply to Red and back":                fromApplyToRedAndBack,
		"an empty spec trips on nine in ten":        anEmptySpecTrips,
		"an automatic outage is calm":               anAutomaticOutageIsCalm,
		"a quota is shed":                           aQuotaIsShed,
		"a rule must hold, and calls ramp up":       aRuleMustHoldAndCallsRampUp,
		"an observer says what it would reject":     anObserverSaysWhatItWouldReject,
		"a forged lock is undone with an Event":     aForgedLockIsUndone,
		"only the tripped resource is named":        onlyTheTrippedResourceIsNamed,
		"an edit reaches running pods":              anEditReachesRunningPods,
		"a broken node is named":                    aBrokenNodeIsNamed,
		"a large fleet has a small status":          aLargeFleetHasASmallStatus,
		"many dead keys are few writes":             manyDeadKeysAreFewWrites,
		"a hundred long key locks fit":              aHundredLongKeyLocksFit,
		"locks and resets reach every pod":          locksAndResetsReachEveryPod,
		"a Green lock hides a Red state":            aGreenLockHidesARedState,
		"each transition has one Event":             eachTransitionHasOneEvent,
		"error text stays in the process":           errorTextStaysInTheProcess,
		"users' text stays text":                    usersTextStaysText,
		"deletion leaves only a marker":             deletionLeavesOnlyAMarker,
		"corrupt data is mended":                    corruptDataIsMended,
		"a newer format is left alone":              aNewerFormatIsLeftAlone,
		"skewed nodes are named and change nothing": skewedNodesAreNamed,
		"skew comes and goes, and does not churn":   skewComesAndGoes,
		"one shared offset points at Redis":         oneSharedOffsetPointsAtRedis,
		"bad manifests are refused":                 badManifestsAreRefused,
		"manifests work as people write them":       manifestsWorkAsPeopleWriteThem,
		"every documented manifest applies":         everyDocumentedManifestApplies,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, s)
		})
	}
	t.Cleanup(func() {
		if refused := s.redis.Do("ACL", "LOG"); refused != "[]" {
			t.Errorf("the documented ACL lacks something that the operator uses: %s", refused)
		}
		if log := s.operator.Output.String(); strings.Contains(log, "forbidden") || strings.Contains(log, "PASSWORD") {
			t.Errorf("the operator lacks a permission, or has logged its password: %s", log)
		}
	})
}

func fromApplyToRedAndBack(t *testing.T, s *site) {
	r := s.create(t, "{trip: {consecutiveFailures: 3}, recovery: {coolOff: 8s}}")
	pods := r.pods("node-a", "node-b", "node-c", "node-d")
	for _, p := range pods[:3] {
		p.Fail(1)
	}
	lab.Eventually(t, pods[3].Rejects)
	late := r.pod("node-e")
	lab.Must(t, late.Rejects())

	cb := r.await(kubelab.HasColor(red), clients(5),
		condition(v1alpha1.ConditionTripped, metav1.ConditionTrue, "ConsecutiveFailures"),
		condition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonConfigWritten))
	want(t, "the failures of the trip", cb.Status.LastTrip.Failures, 3)
	want(t, "the cool-off in status", cb.Status.RecoveryScheduledAfter.Sub(cb.Status.LastTrip.Time.Time), 8*time.Second)

	r.awaitColor(yellow) // with no traffic
	r.awaitSeries(`signalbox_breaker_color{color="Yellow"} 1`)
	table := strings.Join(strings.Fields(r.kubectl("get", "-o", "wide")), " ")
	lab.Must(t, holds(table, "NAME COLOR ADMITTED% MODE LOCK FAILING-KEYS CLIENTS SKEW READY AGE RULES pay Yellow 0 Enforce 5 none True ", "3 in a row"))
	lab.Must(t, holds(s.Kubectl(t, "get", "signalbox", "-A", "--field-selector", "status.color=Yellow"), r.namespace+" "))

	late.Probe(nil)
	cb = r.awaitColor(green)
	r.awaitSeries(`signalbox_breaker_color{color="Green"} 1`)
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	want(t, "trips", cb.Status.Trips, 1)
	want(t, "having a time of recovery", cb.Status.RecoveredAt != nil, true)
	want(t, "the generation", cb.Generation, 1)

	lab.Must(t, late.Client.Close())
	r.await(clients(4))
}

func onlyTheTrippedResourceIsNamed(t *testing.T, s *site) {
	r, others := s.create(t, longRed), []*resource{s.create(t, longRed), s.create(t, longRed)}
	bystander := others[0].pod("node-a")
	r.pod("node-a").Fail(3)
	r.awaitColor(red)
	r.awaitEvents(1, "Tripped: Red for 1h. Tripped by rule ConsecutiveFailures: 3 of 3 calls failed")
	r.awaitSeries(`signalbox_breaker_last_trip_timestamp_seconds{rule="ConsecutiveFailures"}`)
	lab.Eventually(t, func() error {
		for line := range strings.Lines(s.operator.Output.String()) {
			if holds(line, `"`+r.namespace+`"`, `"pay"`, "rule ConsecutiveFailures") == nil {
				return nil
			}
		}
		return errors.New("no log line names the breaker and its rule")
	})
	bystander.Succeed(1)
	for _, other := range others {
		want(t, "another resource's trips", other.awaitColor(green).Status.Trips, 0)
		want(t, "another resource's Events", len(other.events()), 0)
	}
}

func anEditReachesRunningPods(t *testing.T, s *site) {
	r := s.create(t, longRed)
	pods := r.pods("node-a", "node-b")
	pods[0].Fail(2)
	// The lock is only how this test sees that a pod has the edit.
	r.patch("{trip: {consecutiveFailures: 10}, lock: {color: Red}}")
	lab.Eventually(t, lab.All(breaker.Red, pods...))
	r.patch("{lock: null}")
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	pods[0].Fail(3)
	pods[1].Fail(4)
	lab.Consistently(t, 1500*time.Millisecond, lab.All(breaker.Green, pods...))
	pods[1].Fail(1)
	want(t, "the streak", r.awaitColor(red).Status.LastTrip.ConsecutiveFailures, 10)

	r.patch("{recovery: {coolOff: 100ms}}") // it applies from the next Red
	r.awaitColor(red)
	lab.Consistently(t, time.Second, lab.All(breaker.Red, pods...))
}

func aBrokenNodeIsNamed(t *testing.T, s *site) {
	r := s.create(t, "{trip: {consecutiveFailures: 5}, recovery: {coolOff: 5s}}")
	pods := r.pods("node-a", "node-b", "node-c", "broken", "broken")
	healthy, broken := pods[:3], pods[3:]
	for _, p := range healthy {
		p.Succeed(1)
	}
	for _, p := range broken {
		p.Fail(5)
		lab.Must(t, p.Rejects())
	}
	cb := r.await(kubelab.HasColor(green), condition(v1alpha1.ConditionNodesIsolated, metav1.ConditionTrue, v1alpha1.ReasonNodesFailingAlone))
	want(t, "the isolated nodes", fmt.Sprint(cb.Status.IsolatedNodes), "[broken]")
	r.awaitSeries(`signalbox_breaker_node_isolated{node="broken"} 1`)
	r.awaitEvents(1, v1alpha1.ReasonNodesFailingAlone)
	lab.Must(t, lab.All(breaker.Green, healthy...)())

	for range 2 { // the dependency really dies
		for _, p := range healthy {
			p.Try(lab.ErrDown)
		}
	}
	r.await(condition(v1alpha1.ConditionTripped, metav1.ConditionTrue, "ConsecutiveFailures"),
		condition(v1alpha1.ConditionNodesIsolated, metav1.ConditionFalse, v1alpha1.ReasonNoneIsolated))
}

func eachTransitionHasOneEvent(t *testing.T, s *site) {
	r := s.create(t, shortRed)
	var nodes []string
	for i := range 20 {
		nodes = append(nodes, fmt.Sprint("node-", i))
	}
	pods := r.pods(nodes...)
	for _, p := range pods {
		p.Try(lab.ErrDown)
	}
	r.awaitColor(yellow)
	lab.Eventually(t, func() error {
		for _, p := range pods {
			p.Try(nil)
		}
		return lab.All(breaker.Green, pods...)()
	})
	r.awaitEvents(1, "Recovered: Green: 1 good and 0 bad probes after rule ConsecutiveFailures")
	r.awaitEvents(1, "Tripped")
	r.awaitEvents(2, "")
}
