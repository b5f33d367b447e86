package protocol

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

type subject uint8

const (
	aboutPod    subject = iota // this pod's counts: a yes trips the pod
	aboutTotals                // the fleet's totals: a yes starts a roll call
	aboutFleet                 // a roll call's counts: a yes trips the fleet
)

// Question asks whether one of the program's own trip rules is met. Those are the
// user's code, so they run outside the Machine and its lock.
type Question struct {
	Counts     circuit.Counts
	subject    subject
	generation uint64
}

// AboutPod reports whether the answer decides the pod's next call, so that the
// call that raised it should wait.
func (q *Question) AboutPod() bool { return q.subject == aboutPod }

func (m *Machine) ask(about subject, counts circuit.Counts) {
	m.questions = append(m.questions, Question{counts, about, m.generationOf(about)})
}

// generationOf returns the number that changes when an answer about the subject is stale.
func (m *Machine) generationOf(about subject) uint64 {
	if about == aboutPod {
		return m.local.generation
	}
	return m.mirror.State.Last.Epoch
}

// RuleMet answers a Question with the name of a rule that is met. A no needs no answer.
func (m *Machine) RuleMet(now circuit.Instant, q Question, rule string) {
	switch {
	case q.generation != m.generationOf(q.subject):
	case q.subject == aboutPod:
		m.tripLocal(circuit.Cause{Rule: rule}, now)
	case q.subject == aboutTotals:
		m.requestRollCall(now)
	default:
		m.decideTrip(circuit.Cause{Rule: rule, Counts: q.Counts}, now)
	}
}
