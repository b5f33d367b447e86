package breaker

import (
	"context"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// startProbe tries to make a call the probe. It returns the gate as it stands
// afterwards, with the probe in it if the call may run as one.
func (b *Breaker) startProbe(ctx context.Context) *gate {
	now := b.enter()
	probe, ok := b.machine.StartProbe(now)
	if !ok {
		return b.leave(now)
	}
	b.awaitRedis(ctx, probe, now)
	wanted := ctx.Err() == nil
	now = b.enter()
	ok = b.machine.RunProbe(now, &probe, wanted)
	g := b.leave(now)
	if !ok {
		return g
	}
	own := *g
	own.probe, own.batched = &probe, false
	return &own
}

// endProbe hands in a probe's result, and waits briefly so that the next call meets
// the new color.
func (b *Breaker) endProbe(ctx context.Context, probe protocol.Probe, e protocol.Ending) {
	now := b.enter()
	b.countEnding(e.Outcome)
	b.machine.EndProbe(now, probe, e, b.readMeters())
	b.awaitRedis(ctx, probe, now)
}

// awaitRedis leaves the breaker, and returns once the probe has nothing more to wait
// for or the call has waited as long as it can.
func (b *Breaker) awaitRedis(ctx context.Context, probe protocol.Probe, now circuit.Instant) {
	var timeout <-chan time.Time
	for b.machine.Waits(probe) {
		if b.replied == nil {
			b.replied = make(chan struct{})
		}
		replied := b.replied
		b.leave(now)
		if timeout == nil {
			left := circuit.MaxDuration
			if deadline, ok := ctx.Deadline(); ok {
				left = time.Until(deadline)
			}
			timeout = time.After(protocol.ProbeWait(left))
		}
		select {
		case <-replied:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
		now = b.enter()
	}
	b.leave(now)
}

// wakeProbes has the probes that wait for Redis look again. It is called under the lock.
func (b *Breaker) wakeProbes() {
	if b.replied != nil {
		close(b.replied)
		b.replied = nil
	}
}
