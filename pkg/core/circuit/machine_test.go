package circuit_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// TestStateMachineKeepsItsGuarantees drives a state with random calls, edits,
// locks, resets and time, beside a plain account of what must hold:
//
//   - Red lasts its cool-off, and only good probes or a reset make it Green.
//   - No more leases are granted than concurrentProbes allows.
//   - A transition has one author, and a failed probe whose slot was taken does not count.
func TestStateMachineKeepsItsGuarantees(t *testing.T) {
	seen := map[circuit.Kind]bool{}
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{seen: seen}
		m.edit(t)
		t.Repeat(map[string]func(*rapid.T){
			"":         m.check,
			"call":     m.call,
			"probe":    m.probe,
			"probe 2":  m.probe,
			"finish":   m.finish,
			"finish 2": m.finish,
			"wait":     m.wait,
			"upset":    m.upset,
		})
	})
	equal(t, "kinds of transition reached", len(seen), 4)
}

type machine struct {
	config *circuit.Config
	state  circuit.State
	hold   circuit.TimedLock
	window circuit.Window
	now    time.Duration
	seen   map[circuit.Kind]bool

	// What must hold, worked out without the state.
	epoch      uint64
	tripped    bool
	yellowFrom time.Duration
	setbacks   int
	good, bad  int
	resetID    string
	lock       *circuit.Lock
	granted    []*grant
}

type grant struct {
	circuit.ProbeResult
	id, epoch       uint64
	until           time.Duration
	freed, finished bool
}

var (
	anyPod     = rapid.SampledFrom([]string{"a", "b", "c"})
	anyOutcome = rapid.SampledFrom([]circuit.Outcome{circuit.Success, circuit.Failure, circuit.Ignored})
)

func seconds(t *rapid.T, label string, low, high int) time.Duration {
	return time.Duration(rapid.IntRange(low, high).Draw(t, label)) * sec
}

// step takes a step, which must leave the old state whole. A transition must give
// a state that outranks it.
func (m *machine) step(t *rapid.T, take func(circuit.State) (circuit.State, bool)) bool {
	old, saved := m.state, m.state
	saved.Probes.Leases = slices.Clone(old.Probes.Leases)
	next, changed := take(old)
	equal(t, "the old state is whole", reflect.DeepEqual(old, saved), true)
	equal(t, "the new state outranks the old", next.Compare(&old) > 0, next.Last.Epoch != old.Last.Epoch)
	m.state = next
	return changed
}

// expect notes that a transition must just have been made.
func (m *machine) expect(t *rapid.T, kind circuit.Kind, author string) {
	equal(t, "the transition", m.state.Last.Kind, kind)
	equal(t, "its author", m.state.Last.Author, author)
	m.seen[kind] = true
	if m.setbacks++; kind != circuit.RecoveryFailed {
		m.setbacks = 0
	}
	m.epoch, m.good, m.bad = m.epoch+1, 0, 0
	m.tripped = kind == circuit.Tripped || kind == circuit.RecoveryFailed
	m.yellowFrom = m.now + min(m.config.Recovery.CoolOff<<min(m.setbacks, 8), m.config.Recovery.MaxCoolOff)
	m.window.Clear()
}

// call ends a call that began in Green, whatever the color is by now.
func (m *machine) call(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "luck") == 3 {
		m.window.Succeed(m.config, 1, at(m.now))
		return
	}
	m.window.Fail(m.config, at(m.now))
	rule, met := m.config.Trip.Rules().Met(m.window.Counts(m.config, at(m.now)))
	if !met {
		return
	}
	pod := anyPod.Draw(t, "pod")
	tripped := m.step(t, func(s circuit.State) (circuit.State, bool) {
		return s.Trip(m.config, circuit.Cause{Rule: rule}, pod, moment(m.now))
	})
	equal(t, "tripped", tripped, !m.tripped)
	if tripped {
		m.expect(t, circuit.Tripped, pod)
	}
}

func (m *machine) probe(t *rapid.T) {
	id, held := uint64(len(m.granted)), 0
	for _, g := range m.granted {
		if g.epoch == m.epoch && !g.freed && m.now < g.until {
			held++
		}
	}
	granted := m.step(t, func(s circuit.State) (circuit.State, bool) { return s.Acquire(m.config, id, at(m.now)) })
	equal(t, "granted", granted, m.color() == circuit.Yellow && held < m.config.Recovery.ConcurrentProbes)
	if !granted {
		return
	}
	for _, g := range m.granted {
		g.freed = g.freed || m.now >= g.until
	}
	result := circuit.ProbeResult{Author: anyPod.Draw(t, "pod"), Outcome: anyOutcome.Draw(t, "outcome")}
	m.granted = append(m.granted, &grant{ProbeResult: result, id: id, epoch: m.epoch, until: m.now + m.config.Recovery.ProbeTimeout})
}

// finish ends any probe of this Yellow, running or timed out.
func (m *machine) finish(t *rapid.T) {
	open := slices.DeleteFunc(slices.Clone(m.granted), func(g *grant) bool { return g.epoch != m.epoch || g.finished })
	if len(open) == 0 {
		return
	}
	g := rapid.SampledFrom(open).Draw(t, "probe")
	m.step(t, func(s circuit.State) (circuit.State, bool) {
		return s.Finish(m.config, g.id, g.ProbeResult, moment(m.now)), true
	})
	superseded := g.freed
	g.freed, g.finished = true, true
	switch {
	case g.Outcome == circuit.Success:
		if m.good++; m.good >= m.config.Recovery.Successes {
			m.expect(t, circuit.Recovered, g.Author)
		}
	case g.Outcome == circuit.Failure && !superseded:
		if m.bad++; m.bad > m.config.Recovery.AllowedFailures {
			m.expect(t, circuit.RecoveryFailed, g.Author)
		}
	}
}

func (m *machine) wait(t *rapid.T) { m.now += seconds(t, "wait", 1, 5) }

// upset is one of the rarer events.
func (m *machine) upset(t *rapid.T) {
	events := []func(*rapid.T){m.edit, m.editLock, m.reset}
	events[rapid.IntRange(0, len(events)-1).Draw(t, "event")](t)
}

func (m *machine) edit(t *rapid.T) {
	coolOff := seconds(t, "coolOff", 1, 2)
	m.config = resolve(t, circuit.Config{
		Window: seconds(t, "window", 0, 5),
		Trip:   circuit.Trip{ConsecutiveFailures: rapid.IntRange(1, 2).Draw(t, "consecutiveFailures")},
		Recovery: circuit.Recovery{
			CoolOff:          coolOff,
			MaxCoolOff:       coolOff + seconds(t, "backoff", 0, 4),
			Successes:        rapid.IntRange(1, 3).Draw(t, "successes"),
			AllowedFailures:  rapid.IntRange(0, 2).Draw(t, "allowedFailures"),
			ConcurrentProbes: rapid.IntRange(1, 3).Draw(t, "concurrentProbes"),
			ProbeTimeout:     seconds(t, "probeTimeout", 1, 6),
		},
	})
}

func (m *machine) editLock(t *rapid.T) {
	m.lock = nil
	if color := rapid.SampledFrom([]circuit.Color{circuit.Green, circuit.Red, circuit.Yellow}).Draw(t, "lock"); color != circuit.Yellow {
		m.lock = &circuit.Lock{Color: color}
		if length := seconds(t, "length", -1, 8); length != 0 {
			m.lock.Until = moment(m.now + length).Wall
		}
	}
	m.hold = m.hold.Update(m.lock, moment(m.now))
}

func (m *machine) reset(t *rapid.T) {
	id := rapid.SampledFrom([]string{"first", "second"}).Draw(t, "id")
	done := m.step(t, func(s circuit.State) (circuit.State, bool) { return s.Reset(id, "operator", moment(m.now)) })
	equal(t, "reset", done, id != m.resetID)
	if m.resetID = id; done {
		m.expect(t, circuit.Reset, "operator")
	}
}

func (m *machine) color() circuit.Color {
	switch {
	case !m.tripped:
		return circuit.Green
	case m.now < m.yellowFrom:
		return circuit.Red
	}
	return circuit.Yellow
}

func (m *machine) check(t *rapid.T) {
	now := at(m.now)
	equal(t, "the color", m.state.Color(now), m.color())
	equal(t, "the epoch", m.state.Last.Epoch, m.epoch)
	equal(t, "the good and bad probes", [2]int{m.state.Probes.Successes, m.state.Probes.Failures}, [2]int{m.good, m.bad})
	shown, locked := m.color(), m.lock != nil && (m.lock.Until.IsZero() || moment(m.now).Wall.Before(m.lock.Until))
	if locked {
		shown = m.lock.Color
	}
	equal(t, "the color that shows", m.hold.Over(m.state.Color(now), now), shown)
	equal(t, "muted", m.hold.LockedGreen(now), locked && shown == circuit.Green)
}
