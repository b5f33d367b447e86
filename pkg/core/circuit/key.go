package circuit

import (
	"cmp"
	"math"
	"time"
)

// A key is a circuit of its own under a breaker's rules. This file has what differs
// for one: most keys are called rarely, and some are dead for good.

const (
	// MaxKeyLength is the most bytes in a key.
	MaxKeyLength = 1024
	// DefaultKeyIdleTimeout is PerKey.IdleTimeout where that is not set.
	DefaultKeyIdleTimeout = time.Hour
	// trippedKeyMemory is how long a tripped key is remembered when nobody probes it.
	trippedKeyMemory = 24 * time.Hour
	// RecoveredKeyMemory is the least time for which a key's recovery or reset is remembered.
	RecoveredKeyMemory = time.Hour
	// maxKeyWait is the longest wait between a key's automatic probes.
	maxKeyWait = time.Hour
	// promptProbe is how soon after a cool-off a probe starts if calls are frequent.
	promptProbe = 250 * time.Millisecond
	// busyKeyRate is the calls a second from which a key's recovery has a ramp-up.
	busyKeyRate = 20
)

// ForKeys returns the config as a breaker's keys run on it.
func (c Config) ForKeys() *Config {
	c.Keyed = true
	return &c
}

// KeyIdleTimeout returns how long a Green key is remembered after its last call.
func (c *Config) KeyIdleTimeout() time.Duration {
	return cmp.Or(c.PerKey.IdleTimeout, DefaultKeyIdleTimeout)
}

// KeptUntil returns when a key's state may be forgotten, if nothing changes it.
func (s *State) KeptUntil(c *Config) Instant {
	if s.Tripped() {
		return s.WaitEnds.Add(max(trippedKeyMemory, c.KeyIdleTimeout()))
	}
	// A pod that has been away must find that the key has recovered, or it would put the trip back.
	return s.WaitEnds.Add(max(RecoveredKeyMemory, c.KeyIdleTimeout()))
}

// keyCoolOff lengthens the automatic wait after a key's probe has failed, and returns
// it with the outage's age. The wait is a twentieth of that age. Where calls are so
// rare that each would then be a probe, it grows by the time that this probe was awaited.
func (s *State) keyCoolOff(c *Config, least time.Duration, probe ProbeResult, now Instant) (wait, age time.Duration) {
	yellow := min(max(0, now.Sub(s.WaitEnds)), MaxDuration)
	age = min(s.OutageAge+s.Last.CoolOff+yellow, 365*MaxDuration)
	if !c.Recovery.Automatic() || probe.RetryAfter > 0 {
		return least, age
	}
	awaited := max(0, yellow-probe.Latency-promptProbe)
	wait = max(age/20, min(age, awaited*time.Duration(min(s.FailedRecoveries+2, 1000))))
	if s.Last.Cause.RetryAfter == 0 {
		wait = max(wait, s.Last.CoolOff)
	}
	return max(least, min(wait, cmp.Or(c.Recovery.MaxCoolOff, maxKeyWait)).Round(time.Millisecond)), age
}

// DropSilent takes the pods that have not answered the roll call for gone. A key's
// snapshots get no heartbeat and no goodbye.
func (f *Fleet) DropSilent() {
	for i := range f.Snapshots {
		s := &f.Snapshots[i]
		s.Gone = s.Gone || s.AsOf.Add(s.Uncertainty) < f.CalledAt
	}
}

// MayBeDead reports whether pooled counts are cause for a roll call and Fleet.Dead.
func (c Counts) MayBeDead() bool { return c.ConsecutiveFailures >= minDeadRun }

// Dead is the automatic rule of that name for a key, which has no controller in
// Redis. It is judged on the pods' streaks and windows instead.
func (f *Fleet) Dead(c *Config) (Cause, bool) {
	for _, view := range f.views(c) {
		first, last := Never, Instant(0)
		for _, p := range view {
			if n := int(p.counts.ConsecutiveFailures); n > 0 && !p.excluded {
				first, last = min(first, p.Streak[max(0, len(p.Streak)-n)].At), max(last, p.LastBad)
			}
		}
		pooled := view.pooled(c)
		run := float64(pooled.ConsecutiveFailures)
		failedBefore := max(0, float64(pooled.Failures)-run)
		chance := math.Pow(likelyFailureRate(failedBefore, failedBefore+float64(pooled.Successes)), run)
		if pooled.MayBeDead() && last.Sub(first) >= minDeadTime && chance < deadChance &&
			view.widespread(c, func(c Counts) bool { return c.ConsecutiveFailures > 0 }) {
			return Cause{Rule: string(Dead), Counts: pooled}, true
		}
	}
	return Cause{}, false
}

// likelyFailureRate estimates the chance that a call fails from those before it, which may be few.
func likelyFailureRate(failed, calls float64) float64 { return min(0.8, (failed+0.5)/(calls+10)) }
