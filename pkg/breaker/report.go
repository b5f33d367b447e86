package breaker

import (
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

const (
	// reportPace is the time between reports while calls go well, and heartbeat
	// while there are none. Both are stretched by up to a tenth.
	reportPace = time.Second
	heartbeat  = 10 * time.Second
	// A failure is reported early: earlyBurst at once, then one each earlyGap.
	earlyGap   = 250 * time.Millisecond
	earlyBurst = 4
	// redoAfter is the wait before a refused report is drawn up again.
	redoAfter = 20 * time.Millisecond
)

// reporter is the part of a Breaker that keeps Redis told of its calls.
type reporter struct {
	due     circuit.Instant // of the next report
	pacedAt circuit.Instant // the soonest that mere successes are reported
	earlyAt circuit.Instant // when the allowance of early reports is whole again
	early   bool            // whether the next report draws on that allowance
	notify  bool            // whether it has news for the operator
	polled  bool            // whether it is wanted only for its reply
	syncing bool
	seq     uint32

	// unsent and inFlight are the calls that the pool does not have yet.
	unsent, inFlight Counts
	unsentSince      circuit.Instant
	pool             store.Pool
	poolAt           circuit.Moment
	denialsSeen      uint64
}

func jittered(d time.Duration) time.Duration { return d + rand.N(d/10) }

// wantReport brings the next report forward to at.
func (b *Breaker) wantReport(at circuit.Instant) {
	if b.client.fleet != nil {
		b.due = min(b.due, max(at, b.backoffUntil))
	}
}

// wantEarlyReport is wantReport, held to the allowance.
func (b *Breaker) wantEarlyReport(at circuit.Instant) {
	b.early = true
	b.wantReport(max(at, b.earlyAt.Add(-earlyGap*(earlyBurst-1))))
}

// poll asks for a fresh reply, at the pace of reports.
func (b *Breaker) poll() {
	if b.attached() {
		b.polled = true
		b.wantReport(b.pacedAt)
	}
}

// reread asks Redis at once, because something may have changed there.
func (b *Breaker) reread() {
	now := b.enter()
	defer b.leave(now)
	b.backoffUntil = 0
	b.wantReport(now)
}

// owe adds calls to the next report.
func (b *Breaker) owe(calls Counts, at circuit.Instant) {
	if !b.attached() {
		return
	}
	if b.unsent == (Counts{}) {
		b.unsentSince = at
	}
	b.unsent = b.unsent.Then(calls)
	b.wantReport(b.pacedAt)
	if calls.Failures+calls.SlowCalls > 0 && !b.muted {
		b.wantEarlyReport(at)
	}
}

// reportOwnTransition tells the fleet that this process has moved by itself.
func (b *Breaker) reportOwnTransition(red, changed bool, now circuit.Instant) {
	if b.attached() {
		b.suspect, b.notify = red, b.notify || changed
		b.earlyAt = min(b.earlyAt, now.Add(earlyGap*(earlyBurst-1))) // this one cannot wait
		b.wantEarlyReport(now)
	}
}

func (b *Breaker) forgetPool() {
	b.unsent, b.inFlight, b.pool.Counts, b.pool.Unjudged = Counts{}, Counts{}, Counts{}, false
}

func (b *Breaker) rejectedSinceLastLook() bool {
	seen := b.denialsSeen
	b.denialsSeen = b.rejected.sum() + b.wouldBeDenied.sum()
	return b.denialsSeen != seen
}

func (b *Breaker) startSync(now circuit.Instant) {
	if b.syncing || now < b.due {
		return
	}
	b.syncing = true
	if f := b.client.fleet; b.setbacks == 0 {
		f.reports.push(b)
	} else {
		f.retries.push(b)
	}
}

// draft draws up the breaker's next exchange with Redis.
func (b *Breaker) draft() store.Exchange {
	now := b.enter()
	defer b.leave(now)
	b.refresh(now)
	b.due = now.Add(jittered(heartbeat))
	if b.early {
		b.early, b.earlyAt = false, max(b.earlyAt, now).Add(earlyGap)
	}
	exchange := store.Exchange{Query: b.query()}
	redisNow, heard := b.redisClock.Remote(b.client.watch.Time(now))
	if !b.attached() || !heard {
		return exchange
	}
	// A report with no calls in it does not end a quiet spell.
	if b.unsent != (Counts{}) || b.polled {
		b.polled, b.pacedAt = false, now.Add(jittered(reportPace))
	}
	account := b.ledger.Account(b.config, now)
	account.Node, account.AsOf = b.client.node, now
	if b.own.Tripped() && !b.mirror.State.Tripped() {
		account.IsolatedAt = b.ownTrippedAt
	}
	b.seq++
	exchange.Report = &store.Report{
		Client:   b.client.id,
		Seq:      b.seq,
		Record:   store.Record{Epoch: b.mirror.State.Last.Epoch, Muted: b.muted, Account: account, Clock: b.clock},
		Redis:    b.afterRollCall(redisNow, now),
		Fresh:    b.unsent,
		FreshAge: now.Sub(b.unsentSince),
		Notify:   b.notify,
		Leaving:  b.leaving,
	}
	if b.unsent.Failures > 0 {
		exchange.Report.LastFailure = b.lastFailure
	}
	b.inFlight, b.unsent, b.notify = b.unsent, Counts{}, false
	return exchange
}

// receive takes in the result of an exchange.
func (b *Breaker) receive(x *store.Exchange, result *store.Result, sent circuit.Instant) {
	now := b.enter()
	select {
	case <-b.fetched:
	default:
		defer close(b.fetched) // after leave has set the gate
	}
	defer b.leave(now)
	b.syncing = false
	if b.detached {
		return
	}
	v, report := &result.View, x.Report
	if result.Err == nil && v.Predates(&b.resource) {
		result.Err = store.ErrOutdated
	}
	if report != nil && (result.Err != nil || !v.Accepted) {
		b.notify = b.notify || report.Notify
	}
	if result.Err != nil {
		// The pool may have these calls already, so they are not sent again. A roll
		// call still finds them in this process's account.
		b.inFlight = Counts{}
		b.fail(result.Err, sent, now)
		return
	}
	if !v.Accepted && b.inFlight != (Counts{}) {
		b.unsent = b.inFlight.Then(b.unsent)
		b.unsentSince = report.Account.AsOf.Add(-report.FreshAge)
	}
	b.inFlight, b.backoffUntil = Counts{}, 0
	if b.redisClock.Observe(v.Sample) {
		b.rollCalledAt = time.Time{}
	}
	b.learn(&x.Query, v, now)
	b.checkClock(now)
	b.takePool(&x.Query, v)

	switch {
	case !b.attached():
		b.rejoin()
	case report == nil:
		b.rejoin()
		b.wantReport(now)
	case !v.Accepted && v.Pool.RollCallOpen:
		// The longer a roll call has taken, the busier Redis is with its answers.
		b.wantEarlyReport(now.Add(min(max(redoAfter, now.Sub(b.rollHeardAt)), earlyGap)))
	case !v.Accepted:
		b.wantEarlyReport(now.Add(redoAfter))
	default:
		if _, pending := b.nextChange(now); !pending {
			b.rejoin() // else the write decides whether Redis works
		}
		b.considerRollCall(report.Fresh != Counts{}, now)
	}
}

// takePool keeps a reply's totals, unless a transition or another reply has
// overtaken them.
func (b *Breaker) takePool(q *store.Query, v *store.View) {
	overtaken := v.Now.Wall.Before(b.poolAt.Wall) && v.Sample.Sent.Before(b.client.watch.Time(b.poolAt.Watch))
	if !overtaken && v.Stored.Token == b.mirror.Token && q.Muted == b.muted {
		b.pool, b.poolAt = v.Pool, v.Now
	}
}
