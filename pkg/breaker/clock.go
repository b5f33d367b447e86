package breaker

import (
	"log/slog"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// stepCheck is how often the wall clock is checked for a step. Slower errors
// show at the next reply.
const stepCheck = 2 * time.Second

// clockWatcher is the part of a Breaker that tells people of a wrong wall clock.
// Each breaker has its own, since its resource sets the tolerance, and in a
// Cluster its keys may be on a server with another clock.
type clockWatcher struct {
	judge skew.Judge
	clock store.Clock
	// skewed is whether this breaker is counted in fleet.skewed.
	skewed bool
}

// checkClock compares the wall clock with Redis's, and reports a new verdict.
func (b *Breaker) checkClock(now circuit.Instant) {
	c, was := b.client, b.clock
	b.clock, b.judge.Tolerance = store.Clock{}, 0
	spec := b.resource.Spec
	if spec != nil {
		b.judge.Tolerance = spec.SkewTolerance
	}
	wall := c.wall()
	offset, measured := b.redisClock.Offset(c.watch.Time(now), wall)
	if measured && !c.noSkewReport && (spec == nil || !spec.SkewDisabled) {
		offset.Uncertainty += c.watch.Now().Sub(now) // the wall clock was read somewhere in there
		b.clock = store.Clock{Measured: true, Verdict: b.judge.Update(offset), Offset: offset}
	}
	moved := b.clock.Verdict == skew.Skewed && (offset.Value-was.Offset.Value).Abs() > time.Second+offset.Uncertainty
	if b.attached() && (moved || b.clock.Verdict != was.Verdict) {
		b.notify = true
		b.wantEarlyReport(now)
	}

	switch {
	case !b.skewed && b.clock.Verdict == skew.Skewed:
		if b.skewed = true; c.fleet.skewed.Add(1) == 1 {
			c.log(slog.LevelWarn, "this node's clock disagrees with Redis's; check NTP on both. Circuit breakers are not affected",
				"node", c.node, "offset", skew.Format(skew.Round(offset, 0)), "uncertainty", offset.Uncertainty.Round(time.Microsecond).String(),
				"nodeTime", wall.UTC(), "redisTime", wall.Add(-offset.Value).UTC())
		}
	case b.skewed && (b.clock.Verdict == skew.InSync || !b.clock.Measured):
		if b.skewed = false; c.fleet.skewed.Add(-1) == 0 && b.clock.Measured {
			c.log(slog.LevelInfo, "this node's clock agrees with Redis's again", "node", c.node)
		}
	}
}

// watchWallClock has every breaker check its clock as soon as that steps.
func (f *fleet) watchWallClock() {
	c := f.client
	ticker := time.NewTicker(stepCheck)
	defer ticker.Stop()
	var detector skew.StepDetector
	for {
		if detector.Check(time.Now(), c.wall()) != 0 {
			c.each((*Breaker).checkClock)
		}
		select {
		case <-ticker.C:
		case <-f.ctx.Done():
			return
		}
	}
}
