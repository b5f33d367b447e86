package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

const (
	// rollCallQuiet ends a roll call whose answers have stopped coming: the rest
	// are dead, or cut off.
	rollCallQuiet = 50 * time.Millisecond
	// minPoll is the least time between two reads of the count of answers. It
	// grows to a twentieth of the time that the roll call has taken.
	minPoll = 250 * time.Microsecond
)

// rollCaller is the part of a Breaker that turns a suspicion into a verdict.
// Failures are reported sooner than successes, so the pool alone would trip on a
// few early failures. Before any shared trip, every process is asked to report,
// and the rules are judged on their accounts.
type rollCaller struct {
	// suspect is whether this process's own calls have met a rule since it last
	// took part in a roll call.
	suspect bool
	// pursuing is whether it wanted a roll call and had to wait.
	pursuing bool
	calling  bool
	// rollCalledAt is Redis's time of the last roll call, heard at rollHeardAt.
	rollCalledAt time.Time
	rollHeardAt  circuit.Instant
}

// considerRollCall starts one if the pool just heard gives cause.
func (b *Breaker) considerRollCall(reportedCalls bool, now circuit.Instant) {
	if b.calling {
		return // its census brings a newer pool
	}
	interested := reportedCalls || b.pursuing
	b.pursuing = false
	if b.muted || b.mirror.State.Tripped() || b.verdict != nil {
		return
	}
	if !b.suspect {
		// Whoever called an open roll call follows it up.
		if !interested || !b.pool.Unjudged || b.pool.RollCallOpen {
			return
		}
		if _, met := b.rules.Met(b.pool.Counts); !met {
			return
		}
	}
	if b.pool.RollCallOpen || b.pool.RollCallWait > 0 {
		b.pursue(b.pool.RollCallWait, now)
		return
	}
	b.calling = true
	q, epoch := b.query(), b.mirror.State.Last.Epoch
	b.client.busy.start(func() { b.callRoll(q, epoch) })
}

func (b *Breaker) pursue(wait time.Duration, now circuit.Instant) {
	b.pursuing = true
	b.wantEarlyReport(now.Add(max(wait, rollCallQuiet)))
}

// callRoll runs one roll call, and leaves its verdict for the writer.
func (b *Breaker) callRoll(q store.Query, epoch uint64) {
	f, sent := b.client.fleet, b.client.watch.Now()
	var roster store.Roster
	call, err := f.store.CallRoll(f.ctx, q, epoch)
	if err == nil && !call.At.IsZero() {
		b.answer(q.UID, call.At) // our own subscription may be down
		if err = b.awaitAnswers(call.Expected); err == nil {
			sent = b.client.watch.Now()
			roster, err = f.store.Roster(f.ctx, q, call.At)
		}
	}

	now := b.enter()
	defer b.leave(now)
	b.calling = false
	switch {
	case b.detached || q.UID != b.resource.UID:
	case err != nil:
		b.pursuing = true
		b.fail(err, sent, now)
	case call.At.IsZero():
		b.pursue(call.Wait, now)
	case roster.Presence == store.Absent || roster.Config.UID == q.UID:
		b.hear(roster.Stored, q.Token, false, now)
		b.takePool(&q, &roster.View)
		b.judgeFleet(&roster, epoch, call.At)
		b.considerRollCall(true, now)
	}
}

// awaitAnswers returns when all have answered, answers have stopped coming, or
// the roll call's time is up.
func (b *Breaker) awaitAnswers(missing int64) error {
	f, watch := b.client.fleet, b.client.watch
	began := watch.Now()
	lastAnswer := began
	for missing > 0 {
		time.Sleep(max(minPoll, watch.Now().Sub(began)/20))
		asked := watch.Now()
		still, err := f.store.Missing(f.ctx, b.name)
		if err != nil {
			return err
		}
		if still < missing {
			missing, lastAnswer = still, watch.Now()
		}
		if asked.Sub(lastAnswer) > rollCallQuiet || asked.Sub(began) > store.RollCallLimit {
			break
		}
	}
	return nil
}

func (b *Breaker) judgeFleet(roster *store.Roster, epoch uint64, calledAt time.Time) {
	if b.muted || b.mirror.State.Last.Epoch != epoch {
		return
	}
	if cause, trips := roster.Census(epoch, calledAt).Judge(b.config, b.rules); trips {
		cause.LastFailure = roster.Pool.LastFailure
		b.verdict = &cause
	}
}

// answer reports at once, for the roll call that went out at the given time.
func (b *Breaker) answer(uid string, at time.Time) {
	now := b.enter()
	defer b.leave(now)
	if !b.attached() || uid != b.resource.UID || at.Equal(b.rollCalledAt) {
		return
	}
	b.rollCalledAt, b.rollHeardAt = at, now
	// Another process's verdict will do, unless we have rules that it may lack.
	if b.calling || len(b.options.tripRules) == 0 {
		b.suspect = false
	}
	b.wantReport(now)
}

// afterRollCall narrows an estimate of Redis's time by what a roll call has just
// proved: that it is later than that. So Redis can tell an answer from a report
// that was already on its way.
func (b *Breaker) afterRollCall(estimate skew.Interval, now circuit.Instant) skew.Interval {
	if now.Sub(b.rollHeardAt) > store.RollCallLimit || !estimate.Earliest.Before(b.rollCalledAt) {
		return estimate
	}
	estimate.Earliest = b.rollCalledAt
	if estimate.Latest.Before(b.rollCalledAt) { // Redis's clock has stepped
		estimate.Latest = b.rollCalledAt.Add(store.Timeout)
	}
	return estimate
}
