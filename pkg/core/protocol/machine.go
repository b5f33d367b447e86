package protocol

import (
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Identity is who a pod is. All its breakers share one.
type Identity struct {
	Client, Node, Namespace, Workload string
	// InMemory is whether the pod has no Redis at all.
	InMemory bool
	// NoSkewReport keeps the pod's wall clock out of its log and its reports.
	NoSkewReport bool
}

// Settings is what a Machine is made from.
type Settings struct {
	*Identity
	// Fallback is the resolved config to run on while there is no resource.
	Fallback *circuit.Config
	// CustomRules is whether the program has trip rules of its own. The Machine never
	// runs them; it asks about them in a Question.
	CustomRules bool
	// Seed makes the jitter and the identifiers.
	Seed uint64
}

// Machine is one breaker in one pod. It is not safe for concurrent use.
//
// It runs two copies of circuit.State. The local one judges this pod's calls in
// their exact order and needs nothing else. The shared one lives in Redis, and is
// mirrored here. gate.go says which of them a call meets.
//
// Each part below has a file of its own, and other parts change it through its
// methods. send.go and receive.go are the link's. At most one request is under way
// at a time, so replies come in order; only pushes race with them.
type Machine struct {
	settings Settings
	random   rand.PCG

	resource resource // the config and the lock
	local    local    // this pod's calls, and its own state
	mirror   Mirror   // the shared state
	link     link     // whether Redis answers, and the request under way
	clock    *clock   // Redis's time, and this node's skew

	reporter   reporter    // when to report, and the totals that came back
	rollCall   rollCall    // from a suspicion to a verdict
	prober     prober      // leases, and the results of probes
	controller controller  // traffic, and the steps of automatic control
	calls      callCounter // running totals of calls, for people
	announcer  announcer   // changes of color, for people

	// A breaker that is used with keys has the first, and a key's machine the second.
	keys *keyring
	key  *key

	// Effects hands these over.
	notices   []Notice
	questions []Question
}

// Effects is what the Machine wants done.
type Effects struct {
	// Gate is what calls meet from now on.
	Gate Gate
	// Send asks for a call of NextRequest, as soon as a connection is free. It is
	// set once for each request.
	Send Urgency
	// WakeAt is when Tick should next be called, or circuit.Never.
	WakeAt circuit.Instant
	// Idle is whether the Machine has stopped looking at the meters. Tick must then
	// be called when a call next starts or succeeds.
	Idle bool
	// AtRest is whether the Machine is worth packing until the next event.
	AtRest      bool
	Transitions []Transition
	Notices     []Notice
	Questions   []Question
	// KeyTerms is zero until the breaker has keys. A key whose gate has other Terms is
	// out of date. Each of KeyChanges is for its key's ApplyKeyChange.
	KeyTerms   uint64
	KeyChanges []KeyChange
}

// Notice is something to log.
type Notice struct {
	Kind NoticeKind
	// Fault is set for WentAlone and Rejoined, and Clock for ClockSkewed.
	Fault Fault
	Clock Clock
}

// NoticeKind says what a Notice is about.
type NoticeKind uint8

// The kinds of Notice. WentAlone and Rejoined alternate, as do ClockSkewed and ClockRight.
const (
	Attached NoticeKind = iota
	NoResource
	WentAlone
	Rejoined
	ClockSkewed
	ClockRight
)

// New returns a Machine that is Green, and about to ask Redis for its resource.
func New(settings Settings, now circuit.Moment) *Machine {
	m := &Machine{settings: settings, random: *rand.NewPCG(settings.Seed, settings.Seed^0x9E3779B97F4A7C15)}
	m.resource.use(settings.Fallback)
	m.clock = &clock{anchor: now}
	m.reporter = newReporter(now.Mono, m.chance())
	m.controller.lookAt = circuit.Never
	if settings.InMemory {
		m.link.state = closed
	}
	return m
}

// Tick is called at WakeAt, and may be at any other time.
func (m *Machine) Tick(now circuit.Moment, meters Meters) {
	m.clock.anchor = now
	m.look(now.Mono, meters)
}

// Effects applies what time has changed, and returns what is to be done. It must be
// called after every event, unless the event's method says otherwise.
func (m *Machine) Effects(now circuit.Instant) Effects {
	m.advance(now)
	e := Effects{Gate: m.gate(now), Send: m.claimConnection(now)}
	if m.controller.lookAt == circuit.Never && m.countsRejections(&e.Gate) {
		m.controller.lookAt = now
	}
	m.followIncident(&e.Gate, now)
	e.Idle = m.controller.lookAt == circuit.Never
	e.AtRest = m.atRest(&e, now)
	e.Transitions = m.announce(&e.Gate, now)
	e.WakeAt = min(
		m.local.nextChange(m.config(), now), m.mirror.State.NextChange(now), m.resource.lock.Ends(now), m.soloAt(),
		m.nextRequestAt(), m.reporter.agesAt, m.prober.nextExpiry(), m.controller.lookAt, m.announcer.heldUntil())
	if m.keys != nil {
		m.keyEffects(&e, now)
	}
	e.Notices, e.Questions, m.notices, m.questions = m.notices, m.questions, nil, nil
	return e
}

// advance applies the deadlines that have passed.
func (m *Machine) advance(now circuit.Instant) {
	if m.resource.updateGreenLock(now) {
		if m.forgetCalls(now); m.key == nil {
			m.reporter.want(now)
		}
	}
	if m.key != nil {
		m.key.parent.reviewBlame(now)
	} else if m.keys != nil {
		m.keys.noteAbsence(now)
		m.pollInDoubt()
	}
	if now >= m.soloAt() {
		m.goSolo(now)
	}
	if now >= m.local.sustained.Due(m.config()) {
		m.judgeLocal(now)
	}
	if now >= m.reporter.agesAt {
		m.reporter.windowAged(now)
	}
	m.expireSpares(now)
	m.noteIsolation(now)
	if m.saidGoodbye() {
		m.Detach(now)
	}
}

// forgetCalls drops every count, and the results of the calls under way.
func (m *Machine) forgetCalls(now circuit.Instant) {
	m.local.forget()
	m.reporter.forget()
	m.controller.forget(now)
}

func (m *Machine) config() *circuit.Config { return m.resource.config }

// chance returns a number from 0 up to 1.
func (m *Machine) chance() float64 { return float64(m.random.Uint64()>>11) / (1 << 53) }

// newID returns a number that Lua can hold exactly. It is never zero.
func (m *Machine) newID() uint64 { return m.random.Uint64()>>12 + 1 }

func (m *Machine) notice(n Notice) { m.notices = append(m.notices, n) }

// scale returns a fraction of a duration.
func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }
