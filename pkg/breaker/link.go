package breaker

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// soloAfter is how long Redis may be silent in Yellow before pods probe alone.
const soloAfter = 2 * time.Second

// link is the part of a Breaker that follows the shared state.
type link struct {
	// resource is the last config heard. Its UID is "" while there is none.
	resource   store.Config
	mirror     store.Mirror
	redisClock skew.Estimator
	// fetched is closed by the first reply or error.
	fetched chan struct{}

	// setbacks counts failed requests since the last good one.
	setbacks    int
	silentSince circuit.Instant
	// backoffUntil keeps requests off a Redis that has just failed.
	backoffUntil circuit.Instant
	soloJitter   float64
	// solo is whether the own state has taken over a shared Yellow.
	solo bool
	// inOutage is whether this breaker is counted in fleet.alone.
	inOutage       bool
	saidNoResource bool
	// strayEpoch is that of the last state found with no config, which is taken up once.
	strayEpoch uint64
	// leaving is set when Close begins, and detached when it ends.
	leaving, detached bool

	reporter
	writer
	rollCaller
	clockWatcher
}

func newLink() link {
	return link{fetched: make(chan struct{}), reporter: reporter{due: circuit.Never}}
}

func (l *link) attached() bool { return l.resource.UID != "" }

// sharing reports whether the breaker is attached and Redis is answering.
func (l *link) sharing() bool { return l.attached() && l.silentSince == 0 }

func (b *Breaker) isolated() bool {
	return b.sharing() && b.own.Tripped() && !b.mirror.State.Tripped()
}

func (b *Breaker) query() store.Query {
	return store.Query{
		Name: b.name, UID: b.resource.UID, Revision: b.resource.Revision, Token: b.mirror.Token,
		Muted: b.muted, Span: b.config.Span(),
	}
}

// learn takes in the config and the state of a reply.
func (b *Breaker) learn(q *store.Query, v *store.View, now circuit.Instant) {
	catchingUp := !b.sharing()
	if b.attached() && v.Presence != store.Absent && v.Config.UID != b.resource.UID {
		b.dropResource()
	}
	asked := q.Token
	switch known := &b.resource; {
	case v.Presence != store.Present:
	case !b.attached():
		b.client.log(slog.LevelDebug, "circuit breaker attached to its resource", "breaker", b.label)
		b.saidNoResource, asked = false, ""
		b.useResource(v)
	case v.Config.Term <= known.Term && v.Config.Generation < known.Generation:
		// Redis has failed over to a replica that lags. The operator will notice.
		b.notify = true
	case v.Config.Spec != nil:
		b.useResource(v)
	default:
		known.Generation, known.Term, known.Serial = v.Config.Generation, v.Config.Term, v.Config.Serial
	}
	if b.attached() {
		b.hear(v.Stored, asked, catchingUp, now)
		return
	}
	// A state with no config is one that other pods have put back after a data loss.
	if state := v.Stored.State; state != nil && state.Last.Epoch != b.strayEpoch {
		b.strayEpoch = state.Last.Epoch
		b.carryOn(state, now)
	}
	if !b.saidNoResource {
		b.saidNoResource = true
		b.client.log(slog.LevelWarn, "no CircuitBreaker resource has this name; the breaker runs alone on the config in code until one does", "breaker", b.label)
	}
}

func (b *Breaker) useResource(v *store.View) {
	b.resource = v.Config
	b.configure(&b.resource.Spec.Config)
	b.hold = b.hold.Update(b.resource.Spec.Lock, v.Now)
}

// dropResource starts afresh, Green and on the config in code.
func (b *Breaker) dropResource() {
	b.resource, b.mirror, b.hold = store.Config{}, store.Mirror{}, circuit.Hold{}
	b.configure(&b.options.config)
	b.replaceOwn(circuit.Transition{Kind: circuit.Kind(ReasonDeleted)})
	b.dropProbes()
}

// hear takes in the state of a reply to a request that was made at token asked.
func (b *Breaker) hear(stored store.Stored, asked string, catchingUp bool, now circuit.Instant) {
	if was := b.mirror.State; b.mirror.Hear(stored, asked) {
		b.follow(&was, catchingUp, now)
	}
}

// overhear takes in a pushed state.
func (b *Breaker) overhear(uid string, stored store.Stored) {
	now := b.enter()
	defer b.leave(now)
	if was := b.mirror.State; b.attached() && uid == b.resource.UID && b.mirror.Overhear(stored) {
		b.follow(&was, !b.sharing(), now)
	}
}

// follow acts on a change of the shared state.
func (b *Breaker) follow(was *circuit.State, catchingUp bool, now circuit.Instant) {
	shared := &b.mirror.State
	if shared.Last.Epoch != was.Last.Epoch || shared.Tripped() != was.Tripped() {
		b.verdict, b.solo, b.spareBonus = nil, false, 0
		if b.supersedesOwn(was, catchingUp, now) {
			b.replaceOwn(shared.Last)
		}
	}
	if shared.Tripped() {
		b.watched.Store(true)
	}
	b.settleProbes(now)
}

// supersedesOwn reports whether a new shared epoch replaces the own state. A
// Green does only if a probe or a person made it, and not when it was merely
// written again after a data loss.
func (b *Breaker) supersedesOwn(was *circuit.State, catchingUp bool, now circuit.Instant) bool {
	shared := &b.mirror.State
	if !shared.Tripped() && !was.Tripped() && shared.Trips <= was.Trips && shared.ResetID == was.ResetID {
		return false
	}
	if catchingUp && b.own.Tripped() { // it may be news only to us
		wentRed := b.own.RetryAt.Add(-b.own.Last.CoolOff)
		return shared.Last.Time.After(b.moment(now).WallAt(wentRed))
	}
	return true
}

func (b *Breaker) replaceOwn(by circuit.Transition) {
	b.own, b.solo, b.suspect, b.verdict = circuit.State{}, false, false, nil
	b.step = step{by, true}
	b.forgetCalls()
}

// fail notes that a request sent at the given instant came to nothing.
func (b *Breaker) fail(err error, sent, now circuit.Instant) {
	b.setbacks++
	b.backoffUntil = now.Add(store.Backoff(b.setbacks))
	b.due = b.backoffUntil
	if b.verdict != nil { // it will be stale by the time Redis is back
		b.verdict, b.suspect = nil, true
	}
	b.giveUpOnProbes()
	if b.silentSince != 0 {
		return
	}
	b.silentSince, b.soloJitter = sent, rand.Float64()
	c := b.client
	switch {
	case b.leaving:
	case store.OneBreaker(err):
		c.log(slog.LevelError, "circuit breaker runs alone on its last config", "breaker", b.label, "cause", store.Describe(err))
	default:
		if b.inOutage = true; c.fleet.alone.Add(1) == 1 {
			c.log(slog.LevelWarn, "circuit breakers run alone on their last config until Redis is back", "cause", store.Describe(err))
		}
	}
}

// rejoin notes that Redis works for this breaker.
func (b *Breaker) rejoin() {
	if b.silentSince == 0 || b.detached {
		return
	}
	c := b.client
	if !b.inOutage {
		c.log(slog.LevelInfo, "circuit breaker no longer runs alone", "breaker", b.label)
	} else if c.fleet.alone.Add(-1) == 0 {
		c.log(slog.LevelInfo, "Redis is back; circuit breakers no longer run alone")
	}
	b.setbacks, b.silentSince, b.inOutage, b.solo = 0, 0, false, false
}

// soloAt returns when this process starts to probe without a lease, or Never.
// The jitter keeps a fleet that has lost Redis from probing all at once.
func (b *Breaker) soloAt() circuit.Instant {
	shared := &b.mirror.State
	if b.silentSince == 0 || b.solo || !shared.Tripped() {
		return circuit.Never
	}
	jitter := time.Duration(b.soloJitter * float64(min(time.Second, shared.Last.CoolOff/2)))
	return max(b.silentSince.Add(soloAfter), shared.RetryAt).Add(jitter)
}

// goSolo has the own state machine carry on from the shared one.
func (b *Breaker) goSolo(now circuit.Instant) {
	b.solo = true
	b.settleProbes(now)
	b.carryOn(&b.mirror.State, now)
}

// carryOn makes a tripped state this process's own, unless that is tripped already.
func (b *Breaker) carryOn(from *circuit.State, now circuit.Instant) {
	if b.own.Tripped() || !from.Tripped() {
		return
	}
	b.own, _ = from.Release(func(l circuit.Lease) bool {
		i := b.probeIndex(l.ID)
		return i < 0 || b.probes[i].phase != running
	})
	b.ownTrippedAt = now
}

// nextLinkChange returns when time alone next gives the link something to do.
func (b *Breaker) nextLinkChange(now circuit.Instant) circuit.Instant {
	next := min(b.mirror.State.NextChange(now), b.soloAt())
	if !b.syncing && !b.detached {
		next = min(next, b.due)
	}
	for _, p := range b.probes {
		if p.spareUntil > now {
			next = min(next, p.spareUntil)
		}
	}
	return next
}

// sayGoodbye begins the last report and the release of this process's leases.
func (b *Breaker) sayGoodbye(now circuit.Instant) {
	b.leaving = true
	b.dropUnfinishedProbes()
	if b.attached() {
		b.wantReport(now)
	}
}

// detach leaves the breaker to run alone for good.
func (b *Breaker) detach(now circuit.Instant) {
	b.detached = true
	if b.silentSince == 0 {
		b.silentSince = now.Add(-soloAfter)
	}
	b.giveUpOnProbes()
	b.timer.Stop()
	b.timerAt = circuit.Never
}
