package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// repeatEvery is how often a change that keeps coming back is worth a log line.
const repeatEvery = time.Minute

// Reason says why a color changed.
type Reason string

// The reasons that are not a circuit.Kind.
const (
	ReasonCoolOffEnded  Reason = "CoolOffEnded"
	ReasonShedding      Reason = "Shedding"
	ReasonSheddingEnded Reason = "SheddingEnded"
	ReasonLocked        Reason = "Locked"
	ReasonUnlocked      Reason = "Unlocked"
	ReasonDeleted       Reason = "Deleted"
	ReasonRejoined      Reason = "Rejoined"
)

// Transition is a change of color, as this pod saw it.
type Transition struct {
	From, To circuit.Color
	Reason   Reason
	Rule     string
	Counts   circuit.Counts
	// Shared is whether the whole fleet changed, and Author whether this pod made the change.
	Shared, Author bool
	// Repeat marks a change that is not worth logging again so soon, such as one more
	// failed probe of automatic recovery.
	Repeat bool
}

// step is the move of a state that the next gate will show.
type step struct {
	kind         circuit.Kind
	rule, author string
	counts       circuit.Counts
	shared       bool
}

// announcer turns new gates into Transitions.
type announcer struct {
	// open is false until the breaker has been handed to the program.
	open bool
	step step
	// These are of the last gate.
	color                   circuit.Color
	locked, shared, probing bool
	// held is the pod's own trip, kept back until it is known whether the fleet trips
	// with it. That one change of color is then told once, with its true author.
	held   *Transition
	heldAt circuit.Instant
	// recovery is one whose ramp-up is under way. It is told when it reaches Green.
	recovery *Transition
	// loggedAt is when a change that may repeat was last logged, and sheddingRepeats
	// whether the start of this shedding was such a repeat.
	loggedAt        circuit.Instant
	sheddingRepeats bool
}

// Open is called when the program gets the breaker. Changes before it are not told.
func (m *Machine) Open() { m.announcer.open = true }

// note keeps a state's move, to explain the next gate with.
func (a *announcer) note(t *circuit.Transition, shared bool) {
	a.step = step{t.Kind, t.Cause.Rule, t.Author, t.Cause.Counts, shared}
}

func (a *announcer) heldUntil() circuit.Instant {
	if a.held == nil {
		return circuit.Never
	}
	return a.heldAt.Add(circuit.IsolationDelay)
}

// announce returns the changes from the last gate to this one.
func (m *Machine) announce(g *Gate, now circuit.Instant) (told []Transition) {
	a := &m.announcer
	tell := func(t *Transition) {
		if held := a.held; held != nil {
			told, a.held = append(told, *held), nil
		}
		if t != nil {
			t.Repeat = a.repeats(t, g.Config, now)
			told = append(told, *t)
		}
	}
	if a.open && (g.Color != a.color || a.step.kind != "") {
		if a.color == circuit.Red && a.step.kind.Probed() && g.Lock == nil && !a.locked { // the probe outran this pod's timer
			a.color = circuit.Yellow
			tell(&Transition{From: circuit.Red, To: circuit.Yellow, Reason: ReasonCoolOffEnded, Shared: a.step.shared})
		}
		t := a.explain(g, m.settings.Client)
		tripped := t.Reason == Reason(circuit.Tripped)
		a.recovery = nil
		switch {
		case t.From != t.To && tripped && !t.Shared && m.sharing():
			tell(nil)
			a.held, a.heldAt = &t, now
		case t.From != t.To:
			tell(&t)
		case a.held != nil && tripped:
			t.From, a.held = a.held.From, nil
			tell(&t)
		case t.Reason == Reason(circuit.Recovered):
			a.recovery = &t
		}
	}
	if now >= a.heldUntil() || !m.sharing() {
		tell(nil)
	}
	a.step.kind, a.color, a.locked, a.shared, a.probing = "", g.Color, g.Lock != nil, g.Shared, g.Probing
	return told
}

// explain says why the last gate has given way to g.
func (a *announcer) explain(g *Gate, client string) Transition {
	t, s := Transition{From: a.color, To: g.Color, Shared: true}, &a.step
	switch {
	case g.Lock != nil:
		t.Reason = ReasonLocked
	case s.kind == circuit.Kind(ReasonDeleted):
		t.Reason = ReasonDeleted
	case a.locked:
		t.Reason = ReasonUnlocked
	case s.kind != "":
		t.Reason, t.Rule, t.Counts, t.Shared, t.Author = Reason(s.kind), s.rule, s.counts, s.shared, s.author == client
	case t.From == circuit.Red && g.Probing:
		t.Reason, t.Shared = ReasonCoolOffEnded, g.Shared
	case t.From == circuit.Green && g.Share > 0:
		t.Reason, t.Rule, t.Shared = ReasonShedding, g.Rule, g.Shared
	case t.To == circuit.Green && a.recovery != nil:
		t, t.To = *a.recovery, circuit.Green
	case t.From == circuit.Yellow && t.To == circuit.Green && !a.probing:
		t.Reason, t.Shared = ReasonSheddingEnded, a.shared
	default:
		t.Reason, t.Shared = ReasonRejoined, false
	}
	return t
}

// repeats reports whether a change is one that may come several times a second, and
// one like it has been logged lately.
func (a *announcer) repeats(t *Transition, c *circuit.Config, now circuit.Instant) bool {
	lately := a.loggedAt != 0 && now.Sub(a.loggedAt) < repeatEvery
	switch {
	case t.Reason == ReasonSheddingEnded:
		return a.sheddingRepeats
	case t.Reason == ReasonShedding:
		a.sheddingRepeats = lately
	case t.Reason == ReasonCoolOffEnded && c.Recovery.Automatic():
		return true
	case t.Reason == Reason(circuit.Tripped):
		a.loggedAt = now
		return false
	case t.Reason != Reason(circuit.RecoveryFailed) || !c.Recovery.Automatic():
		return false
	}
	if !lately {
		a.loggedAt = now
	}
	return lately
}
