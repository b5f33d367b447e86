package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// clock knows Redis's time, and how wrong the node's wall clock is. Each breaker
// has its own, since its resource sets the tolerance, and in a Cluster its keys may
// be on a server with another clock.
type clock struct {
	redis skew.Estimator
	// steppedTo is Redis's time when its clock was last found to have stepped.
	steppedTo circuit.Instant
	// anchor names instants for people until Redis's time has been heard.
	anchor  circuit.Moment
	judge   skew.Judge
	verdict Clock
	// saidSkewed is whether the last notice about the clock was ClockSkewed.
	saidSkewed bool
}

// stopwatchTime gives the estimator an instant in the form that it takes.
func stopwatchTime(i circuit.Instant) time.Time { return time.Unix(0, int64(i)) }

// observe takes a round trip as a reading of Redis's clock.
func (c *clock) observe(sentAt circuit.Instant, reply circuit.Moment) {
	if c.redis.Observe(skew.Sample{Sent: stopwatchTime(sentAt), Received: stopwatchTime(reply.Mono), Remote: reply.Wall, Resolution: time.Microsecond}) {
		c.steppedTo = circuit.Instant(reply.Wall.UnixNano())
	}
}

// moment names now by Redis's clock, once that has been heard.
func (c *clock) moment(now circuit.Instant) circuit.Moment {
	if remote, ok := c.redis.Remote(stopwatchTime(now)); ok {
		return circuit.Moment{Mono: now, Wall: remote.Midpoint().Truncate(time.Millisecond)}
	}
	return circuit.Moment{Mono: now, Wall: c.anchor.WallAt(now)}
}

// fromRedis returns about when on the stopwatch an instant of Redis's clock was.
func (c *clock) fromRedis(i, now circuit.Instant) circuit.Instant {
	return now.Add(i.Sub(circuit.Instant(c.moment(now).Wall.UnixNano())))
}

// toRedis moves a snapshot's instants from the stopwatch to Redis's clock, the last
// success to its latest possible time and the rest to their earliest. It reports
// false if that clock has not been heard.
func (c *clock) toRedis(s *circuit.Snapshot) bool {
	remote, ok := c.redis.Remote(stopwatchTime(s.AsOf))
	if !ok {
		return false
	}
	shift := circuit.Instant(remote.Earliest.UnixNano()).Sub(s.AsOf)
	s.Uncertainty = remote.Latest.Sub(remote.Earliest)
	move := func(i *circuit.Instant, by time.Duration) {
		if *i != 0 {
			*i = i.Add(by)
		}
	}
	for _, i := range []*circuit.Instant{&s.AsOf, &s.LastCall, &s.OldestBad, &s.LastBad, &s.IsolatedAt} {
		move(i, shift)
	}
	for i := range s.Streak {
		move(&s.Streak[i].At, shift)
	}
	move(&s.LastSuccess, shift+s.Uncertainty)
	return true
}

// WallReading is a reading of the node's wall clock, taken between two readings of
// the stopwatch.
type WallReading struct {
	Before, After circuit.Instant
	Wall          time.Time
}

// CheckWallClock compares the node's wall clock with Redis's, and reports a new verdict.
func (m *Machine) CheckWallClock(now circuit.Instant, reading WallReading) {
	c, spec := m.clock, m.resource.stored.Spec
	was := c.verdict
	c.verdict, c.judge.Tolerance = Clock{}, 0
	if spec != nil {
		c.judge.Tolerance = spec.SkewTolerance
	}
	offset, measured := c.redis.Offset(stopwatchTime(reading.Before), reading.Wall)
	if measured && !m.settings.NoSkewReport && (spec == nil || !spec.SkewDisabled) {
		offset.Uncertainty += reading.After.Sub(reading.Before)
		c.verdict = Clock{Measured: true, Verdict: c.judge.Update(offset), Offset: offset}
	}
	skewed := c.verdict.Verdict == skew.Skewed
	moved := skewed && (offset.Value-was.Offset.Value).Abs() > time.Second+offset.Uncertainty
	if m.resource.attached() && (moved || c.verdict.Verdict != was.Verdict) {
		m.reporter.notifyOperator()
		m.reporter.wantEarly(now)
	}
	switch {
	case skewed && !c.saidSkewed:
		c.saidSkewed = true
		m.notice(Notice{Kind: ClockSkewed, Clock: c.verdict})
	case c.saidSkewed && (c.verdict.Verdict == skew.InSync || !c.verdict.Measured):
		c.saidSkewed = false
		m.notice(Notice{Kind: ClockRight, Clock: c.verdict})
	}
}
