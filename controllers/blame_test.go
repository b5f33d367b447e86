package controllers

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// podsOf reads words such as "cart@a:red". A Red pod broke at instant 100. Of the others,
// an ok one has succeeded since, an idle one only before, and a failing one is about to be Red.
func podsOf(words string) (pods []pod) {
	for word := range strings.FieldsSeq(words) {
		workload, rest, _ := strings.Cut(word, "@")
		node, state, _ := strings.Cut(rest, ":")
		p := pod{Snapshot: &circuit.Snapshot{Node: node, LastSuccess: 50, Counts: circuit.Counts{Successes: 200}}, workload: "shop/" + workload}
		switch state {
		case "ok":
			p.LastSuccess = 150
		case "red":
			p.isolated, p.IsolatedAt, p.Failures, p.ConsecutiveFailures = true, 100, 5, 5
		case "failing":
			p.Failures, p.ConsecutiveFailures = 4, 4
		}
		pods = append(pods, p)
	}
	return pods
}

func TestBlame(t *testing.T) {
	for name, c := range map[string]struct{ pods, want string }{
		"all is well":                       {"cart@a:ok cart@b:ok", " [] []"},
		"a workload beside healthy pods":    {"cart@a:red cart@b:red web@a:ok web@b:ok", "WorkloadsFailingAlone [] [shop/cart]"},
		"a workload on nodes of its own":    {"cart@a:red cart@b:red web@c:ok", "WorkloadsFailingAlone [] [shop/cart]"},
		"half of a rollout":                 {"cart@a:red cart@b:red cart@c:ok web@c:ok", "WorkloadsFailingAlone [] [shop/cart]"},
		"a workload of one pod":             {"cart@a:red web@a:ok web@b:ok", "WorkloadsFailingAlone [] [shop/cart]"},
		"before its neighbor has reported":  {"cart@a:red web@a:idle web@b:idle", "WorkloadsFailingAlone [] [shop/cart]"},
		"a node":                            {"cart@a:red web@a:red cart@b:ok web@b:ok", "NodesFailingAlone [a] []"},
		"a node with a workload's only pod": {"cart@a:red web@a:red web@b:ok", "NodesFailingAlone [a] []"},
		"a node that is still breaking":     {"cart@a:red web@a:failing cart@b:idle web@b:idle", "NodesFailingAlone [a] []"},
		"two nodes of the only workload":    {"cart@a:red cart@b:red cart@c:ok", "NodesFailingAlone [a b] []"},
		"a node and a workload":             {"web@a:red cart@b:red web@b:ok", "NodesFailingAlone [a] [shop/cart]"},
		"one pod":                           {"cart@a:red cart@b:ok web@a:ok", "PodsFailingAlone [] []"},
		"a pod that is alone in both":       {"cart@a:red web@b:ok", "PodsFailingAlone [] []"},
	} {
		b := assignBlame(podsOf(c.pods), false)
		want(t, "the blame for "+name, fmt.Sprint(b.reason, " ", b.nodes, " ", b.workloads), c.want)
	}
}

func TestNoiseIsNobodysFaultAndHidesNoBrokenNode(t *testing.T) {
	for seed := range uint64(200) {
		dice, pods := rand.New(rand.NewPCG(seed, 0)), podsOf("cart@a:ok cart@b:ok web@c:ok web@d:ok web@e:ok")
		for _, p := range pods {
			p.Successes = 0
		}
		// Pods call in turn until one has five failures in a row, in a window that has some calls.
		var unlucky *pod
		for n := 0; unlucky == nil; n++ {
			p := &pods[n%len(pods)]
			if dice.Float64() >= 0.3 {
				p.Successes, p.ConsecutiveFailures = p.Successes+1, 0
			} else if p.Failures, p.ConsecutiveFailures = p.Failures+1, p.ConsecutiveFailures+1; p.ConsecutiveFailures == 5 && n > 40 {
				p.isolated, p.IsolatedAt, unlucky = true, 100, p
			}
		}
		want(t, fmt.Sprint("the reason for seed ", seed), assignBlame(pods, false).reason, v1alpha1.ReasonScatteredFailures)

		unlucky.Failures, unlucky.ConsecutiveFailures = unlucky.Failures+15, 20 // its probes fail too
		want(t, fmt.Sprint("the nodes for seed ", seed), fmt.Sprint(assignBlame(pods, true).nodes), "["+unlucky.Node+"]")
	}
}

func TestAPodThatNoiseTrippedIsNotBlamedOnceTheNoiseIsOver(t *testing.T) {
	pods := podsOf("cart@a:red cart@b:ok")
	pods[0].Successes, pods[0].Failures = 0, 0
	want(t, "the reason", assignBlame(pods, true).reason, v1alpha1.ReasonScatteredFailures)
	want(t, "the reason with no noise before", assignBlame(pods, false).reason, v1alpha1.ReasonNodesFailingAlone)
}
