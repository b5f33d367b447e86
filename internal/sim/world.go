package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	uid = "resource"
	// requestTimeout is store.Timeout.
	requestTimeout = 2 * time.Second
	operatorPoll   = 10 * time.Second
)

// World is one breaker's fleet, with its Redis and its operator.
type World struct {
	*Clock
	Pods []*Pod
	// Scripts counts those that pods have had Redis run.
	Scripts int
	// Trace, if set, is told of every shared write and change of color.
	Trace func(line string)

	random *rand.Rand
	redis  *Redis
	// redisDown is whether Redis refuses every request, and redisOffset how wrong its clock is.
	redisDown   bool
	redisOffset time.Duration
	operator    operator
	// key, if set, is the key of the breaker that all Pods stand for.
	key *protocol.KeyQuery
	// watcher is told what happens, so that it can check the guarantees.
	watcher *watcher
}

// operator is what the real one does to Redis: it writes the config, resets, and
// puts back a lost state.
type operator struct {
	config protocol.Config
	mirror protocol.Mirror
	// resets counts those that people have asked for.
	resets int
	due    bool
}

// NewWorld returns a world with a resource in it, and no pods.
func NewWorld(clock *Clock, config circuit.Config, seed uint64) *World {
	w := &World{Clock: clock, random: rand.New(rand.NewPCG(seed, 1)), redis: new(Redis)}
	w.operator.mirror.State.Last = circuit.Transition{Epoch: 1000, Kind: circuit.Created, Time: origin}
	w.edit(circuit.Spec{Config: config})
	w.every(operatorPoll, w.reconcile)
	return w
}

func (w *World) every(gap time.Duration, run func()) {
	w.After(gap, func() {
		run()
		w.every(gap, run)
	})
}

func (w *World) tracef(format string, args ...any) {
	if w.Trace != nil {
		w.Trace(fmt.Sprintf("%9.4f ", w.Now().Seconds()) + fmt.Sprintf(format, args...))
	}
}

// redisTime is the reading of Redis's TIME.
func (w *World) redisTime() circuit.Instant {
	return circuit.Instant(origin.Add(w.Now()+w.redisOffset).UnixMicro() * 1000)
}

// StepRedisClock moves Redis's wall clock.
func (w *World) StepRedisClock(by time.Duration) { w.redisOffset += by }

func (w *World) spec() *circuit.Spec { return w.operator.config.Spec }

func (w *World) edit(spec circuit.Spec) {
	spec, err := spec.Resolve()
	if err != nil {
		panic(err)
	}
	generation := w.operator.config.Generation + 1
	w.operator.config = protocol.Config{UID: uid, Generation: generation, Term: 1, Serial: generation, Revision: fmt.Sprint(generation), Spec: &spec}
	w.reconcile()
}

func (w *World) reset() {
	if w.key == nil || w.random.IntN(2) == 0 {
		w.operator.resets++
		w.reconcile()
	} else {
		w.resetKey()
	}
}

func (w *World) resetKey() {
	if now := circuit.Instant(time.Hour + w.Now()); !w.redisDown {
		query := protocol.Query{UID: uid, Key: w.key}
		var mirror protocol.Mirror
		read := w.serve(&protocol.Request{Query: query}, now).Heard(now)
		mirror.ApplyReply(read.Stored, "")
		next, _ := mirror.State.Reset(w.token(), "operator", read.Now)
		query.Token = mirror.Token
		w.serve(&protocol.Request{Op: protocol.OpSwap, ID: w.token(), Epoch: mirror.State.Last.Epoch, Query: query, Swap: mirror.Transition(next)}, now)
	}
}

// stored returns the state in Redis of the breaker, or of one of its keys.
func (w *World) stored(key *protocol.KeyQuery) *storedState {
	if key != nil {
		return &w.redis.key(key.Name).state
	}
	return &w.redis.state
}

// state returns the state in Redis of what the Pods stand for, without its deadlines.
func (w *World) state() *circuit.State { return &w.stored(w.key).state }

// reconcile is the operator's exchange with Redis, which is near enough to take no time.
func (w *World) reconcile() {
	o, now := &w.operator, circuit.Instant(time.Hour+w.Now())
	if o.due = false; w.redisDown {
		return
	}
	w.publish(w.redis.Apply(o.config, w.token(), &o.mirror.State, o.mirror.State.WaitLeft(now), w.redisTime()))
	do := func(r protocol.Request) *protocol.Reply {
		r.Epoch, r.Query = o.mirror.State.Last.Epoch, protocol.Query{UID: uid, Token: o.mirror.Token, Span: w.spec().Span(), Expired: o.mirror.State.Probes.Expired(now)}
		reply := w.serve(&r, now).Heard(now)
		o.mirror.ApplyReply(reply.Stored, r.Token)
		return reply
	}
	reply := do(protocol.Request{Op: protocol.OpReadFleet})
	if o.mirror.Current(&reply.View) {
		o.mirror.ApplyProbes(&reply.View, o.mirror.State.ProbeTimeout(&w.spec().Config))
	}
	if o.mirror.Behind {
		do(protocol.Request{Op: protocol.OpSwap, ID: w.token(), Swap: o.mirror.Restore()})
	}
	if next, ok := o.mirror.State.Reset(fmt.Sprint(o.resets), "operator", reply.Now); ok && o.resets > 0 {
		do(protocol.Request{Op: protocol.OpSwap, ID: w.token(), Swap: o.mirror.Transition(next)})
	}
}

func (w *World) token() string { return fmt.Sprint(w.random.Uint32()) }

// serve has Redis run a request now.
func (w *World) serve(r *protocol.Request, sentAt circuit.Instant) *Answer {
	before := *w.stored(r.Key)
	answer, pushes := w.redis.Do(r, sentAt, w.redisTime())
	if after := w.stored(r.Key); after.token != before.token {
		if state := &after.state; w.Trace != nil {
			w.tracef("%s writes %v epoch %d, %s %s; %s", r.Client, r.Key, state.Last.Epoch, state.Last.Kind, state.Last.Cause.Rule, describe(state.Control))
		}
		if w.watcher != nil && ((r.Key != nil) == (w.key != nil) || after.state.Last.Kind == circuit.Reset) {
			w.watcher.swapped(&before.state, &after.state, r)
		}
	}
	w.publish(pushes)
	return answer
}

func describe(c *circuit.Control) string {
	if c == nil {
		return ""
	}
	l := &c.Limit
	return fmt.Sprintf("offered %.1f latency %.4f failing %.2f alert %.1f; %s rate %.1f share %.2f ceiling %.1f level %.1f trial from %.1f",
		c.Offered, c.Latency, c.FailureRate, c.Alert, l.Reason, l.Rate, l.Share, l.Ceiling, l.Level, l.Trial.Rate)
}

func (w *World) publish(pushes []Push) {
	for _, push := range pushes {
		switch {
		case !push.ToOperator:
			for _, p := range w.Pods {
				p.push(push)
			}
		case !w.operator.due:
			w.operator.due = true
			w.After(500*time.Millisecond, w.reconcile)
		}
	}
}

// countSubscribers keeps Redis's count of the pods that a push reaches.
func (w *World) countSubscribers() {
	w.redis.Subscribers = 0
	for _, p := range w.Pods {
		if p.alive && !p.cut {
			w.redis.Subscribers++
		}
	}
}

// between returns a duration that is uniform in its logarithm.
func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return time.Duration(logUniform(random, float64(low), float64(high)))
}

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// gap returns the time until the next of some calls that come at random.
func gap(random *rand.Rand, perSecond float64) time.Duration {
	return scale(time.Second, random.ExpFloat64()/perSecond)
}
