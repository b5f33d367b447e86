package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// listedCoolOff is the least cool-off after a key's failed probe that is put in the
	// list of changes. A shorter one would be over before most pods had read of it.
	// One in each listedEvery of an outage is listed anyway, or readers would let the key expire.
	listedCoolOff, listedEvery = 2 * time.Second, time.Hour
	// successMargin covers the doubt in setting a pod's success against others' failures.
	successMargin = time.Second
)

// KeyRollCall is the push that asks pods about one key. Only those whose calls could
// change the verdict answer, so the pod that asked cannot count them, and waits for
// RollCallLimit.
type KeyRollCall struct {
	// At and Since are on Redis's clock. A success after Since would shorten the streak.
	At, Since circuit.Instant
	// Everyone is whether the trouble may be one node's, so that every caller must answer.
	Everyone bool
	// Workload is that of the failing pods, if they have only one. Other workloads must then answer.
	Workload string
}

// KeyRollCalled takes in a roll call about this key.
func (m *Machine) KeyRollCalled(now circuit.Instant, uid string, call *KeyRollCall) {
	l, c := &m.local, m.config()
	counts := l.window.Counts(c, now)
	countsAll := m.settings.CustomRules || c.Trip.FailureRate.Percent > 0 || c.Trip.SlowCallRate.Percent > 0
	witness := call.Everyone || call.Workload != "" && call.Workload != m.settings.Workload
	calling := l.lastCall != 0 && now.Sub(l.lastCall) < c.Span()
	succeeded := l.window.LastSuccess != 0 && l.window.LastSuccess.Add(successMargin) > m.clock.fromRedis(call.Since, now)
	untold := counts.Failures != m.reporter.reported.Failures || counts.ConsecutiveFailures != m.reporter.reported.ConsecutiveFailures
	if calling && (countsAll || witness) || succeeded || untold || l.state.Tripped() {
		m.RollCalled(now, uid, call.At)
	}
}

// keyMayTrip reports whether a key's totals are cause for a roll call, though they meet
// no listed rule. Nobody reports when a key's successes leave the window, so those in the
// totals are believed only for a while after the last roll call.
func (m *Machine) keyMayTrip(pooled circuit.Counts, now circuit.Instant) bool {
	c := m.config()
	if c.Automatic() {
		return pooled.MayBeDead()
	}
	pooled.Successes = 0
	_, met := m.resource.rules.Met(pooled)
	return met && now.Sub(m.clock.fromRedis(m.reporter.totals.Judged, now)) >= c.BucketWidth()
}

// askAgain has a key that is tripped in this pod alone, and still being called, put
// that to the fleet from time to time. The pods that were doing well may have gone.
func (m *Machine) askAgain(now circuit.Instant) {
	r, own := &m.rollCall, &m.local.state
	wait := max(heartbeat, own.OutageAge/10)
	if m.trippedByOwnCalls() && !m.resource.lockedGreen && r.phase == idle && now.Sub(max(r.heardAt, m.local.isolatedAt)) >= wait {
		r.setSuspect(true)
		m.reporter.want(now)
	}
}

// keyRequestDue returns when a key next has something to send, and whether that must
// wait for a turn. A key has no heartbeat, and reports successes only to end its streak.
func (m *Machine) keyRequestDue() (at circuit.Instant, routine bool) {
	l, r := &m.link, &m.reporter
	switch {
	case l.state != closing && !m.key.parent.sharing():
		return circuit.Never, false
	case l.state == down || l.state == solo:
		return l.retryAt, true
	case m.rollCall.verdict != nil || m.prober.verdict != nil || m.rollCall.hasRequest() || m.prober.hasRequest():
		return 0, false
	case l.state == closing && (r.notify || m.mirror.Behind):
		return 0, false
	case m.prober.unreported:
		return l.scriptAllowedAt(), false
	case m.mirror.Behind:
		return 0, true
	case m.rollCall.phase == waiting:
		return m.rollCall.pollAt, false
	case m.mirror.State.Tripped() || m.blamed():
		return circuit.Never, false
	}
	at = r.dueAt
	if r.earlyPending() {
		at = min(at, r.earlyAllowedAt())
	}
	if r.newBad || r.reported.ConsecutiveFailures > 0 && m.local.window.LastSuccess > m.local.window.LastFailure {
		at = min(at, r.pacedAt)
	}
	return max(at, l.scriptAllowedAt()), true
}

func (m *Machine) nextKeyRequestAt() circuit.Instant {
	at, routine := m.keyRequestDue()
	if routine {
		return max(at, m.key.turnAt)
	}
	return at
}

// claimKeyConnection is claimConnection for a key whose request is due.
func (m *Machine) claimKeyConnection(now circuit.Instant) Urgency {
	k := m.key
	if _, routine := m.keyRequestDue(); !routine {
		return Urgent
	}
	if !k.reserved {
		k.turnAt, k.reserved = k.parent.reserveKeyTurn(now)
	}
	switch {
	case !k.reserved:
		// A failure that is not told now goes with the next one, or with an answer to a roll
		// call. What would never be told otherwise tries again.
		k.turnAt = now.Add(scale(longestTurnWait, 0.5+m.chance()))
		if !m.rollCall.suspect {
			m.reporter.giveUp()
		}
		return Nothing
	case now < k.turnAt:
		return Nothing
	}
	if k.reserved, k.taken = false, true; m.link.failures > 0 {
		return Retry
	}
	return Routine
}

// addressToKey makes a request one about this key, and charges for it.
func (m *Machine) addressToKey(r *Request, now circuit.Instant) {
	k, c := m.key, m.config()
	r.Key = &KeyQuery{Name: k.name, IdleTimeout: c.KeyIdleTimeout(), MinimumNodes: c.MinimumNodes}
	if swap := r.Swap; swap != nil {
		failedAgain := !m.mirror.Behind && swap.State.Last.Kind == circuit.RecoveryFailed
		swap.Push, swap.Notify = !m.mirror.Behind && !failedAgain && k.parent.mayPushKey(now), !failedAgain
		swap.PutBack = m.mirror.Behind
		swap.Unlisted = failedAgain && swap.State.Last.CoolOff < listedCoolOff && outagePeriod(&swap.State) == outagePeriod(&m.mirror.State)
		swap.Keep = swap.State.KeptUntil(c).Sub(now)
	}
	if !k.taken && r.Op != OpCountAwaited {
		k.parent.chargeKeyRequest(r, now)
	}
	k.taken = false
}

// outagePeriod numbers the listedEvery of an outage in which a state was written.
func outagePeriod(s *circuit.State) int64 {
	return int64(s.Last.Time.Sub(s.LastTrip.Time) / listedEvery)
}

// keyRollCallWait returns how long until the key may start a roll call.
func (m *Machine) keyRollCallWait(now circuit.Instant) time.Duration {
	return max(m.key.parent.urgentKeyWait(now), m.key.parent.reviewBlame(now))
}

// mayTripKey reports whether the pod trusts its own verdict on a key. If it does not
// know yet, it will ask again.
func (m *Machine) mayTripKey(now circuit.Instant) bool {
	if m.key.parent.reviewBlame(now) > 0 {
		m.rollCall.setSuspect(true)
		return false
	}
	return !m.blamed()
}
