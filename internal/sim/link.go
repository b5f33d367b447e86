package sim

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// link is a pod's network path to Redis.
type link struct {
	// Distance is the usual time one way.
	Distance time.Duration
	// loss is the chance that a request, a reply or a push is lost, and cut whether all are.
	loss float64
	cut  bool
	// pushAt is when the last push arrives. One connection keeps them in order.
	pushAt time.Duration
}

func (p *Pod) delay() time.Duration { return scale(p.Distance, 0.9+p.world.random.Float64()/5) }

func (p *Pod) lost() bool { return p.cut || p.loss > 0 && p.world.random.Float64() < p.loss }

// send makes the machine's next request.
func (p *Pod) send() {
	w := p.world
	var request *protocol.Request
	p.handle(func(now circuit.Instant) { request = p.machine.NextRequest(now, p.meters) })
	sentAt, giveUpAt := p.stopwatch(), w.Now()+requestTimeout
	fail := func(at time.Duration) {
		p.at(at, func() { p.handle(func(now circuit.Instant) { p.machine.Failed(now, protocol.Fault{}) }) })
	}
	if p.lost() {
		fail(giveUpAt)
		return
	}
	w.After(p.delay(), func() {
		if w.redisDown {
			fail(w.Now() + p.delay())
			return
		}
		if request.Op < protocol.OpAnswer {
			w.Scripts++
			p.Scripts++
		}
		answer := w.serve(request, sentAt)
		if p.lost() {
			fail(giveUpAt)
			return
		}
		p.at(w.Now()+p.delay(), func() {
			p.handle(func(now circuit.Instant) { p.machine.ApplyReply(now, answer.Heard(now)) })
			p.open()
		})
	})
}

// push sends the pod what Redis has published.
func (p *Pod) push(push Push) {
	if !p.alive || p.lost() {
		return
	}
	p.pushAt = max(p.pushAt, p.world.Now()+p.delay())
	p = p.root()
	p.at(p.pushAt, func() {
		if push.Key != nil {
			p.applyKeyPush(push)
			return
		}
		p.handle(func(now circuit.Instant) {
			switch {
			case push.state != nil:
				p.machine.ApplyPush(now, push.UID, push.state.heard(push.state.at, now))
			case push.RollCall != 0:
				p.machine.RollCalled(now, push.UID, push.RollCall)
			default:
				p.machine.Refresh(now)
			}
		})
	})
}

// resubscribe is what follows when a lost subscription has been made again.
func (p *Pod) resubscribe() { p.push(Push{}) }
