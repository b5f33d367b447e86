package sim

import (
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// Incident is open-loop traffic to a dependency that misbehaves for a while.
type Incident struct {
	Name        string
	Pods, Nodes int
	// Rate is the calls a second, at random times and to random pods.
	Rate float64
	// Latency is the mean of a healthy call. Half of it is fixed, and half exponential.
	Latency time.Duration
	// Deadline is zero for none.
	Deadline time.Duration
	// Retries is how often a caller tries again, at once, after a failure or a rejection.
	Retries int
	// Second is the unit of the timeline. The fault runs from second 10 to 40, and
	// calls are scored from second 10 to 55.
	Second time.Duration
	Fault
}

// Fault is what the dependency does. Its fields can be mixed.
type Fault struct {
	// Failing is the share of calls that fail, whatever the load.
	Failing float64
	// Blip is how long, in every 4 seconds, the calls that end fail.
	Blip time.Duration
	// Slow is added to every call, whatever the load.
	Slow time.Duration
	// Surge multiplies the traffic.
	Surge float64
	// Until these seconds, every call fails at its usual speed, or is never answered.
	DeadUntil, HungUntil float64
	// Capacity is the part of the usual rate that is served, from a first-in first-out
	// queue and also for callers that have gone. Calls are refused when the queue is
	// three deadlines long.
	Capacity float64
	// Cold has the capacity grow to 1.5 over the first four seconds' worth of timely
	// answers, however long those take to come.
	Cold bool
	// Quota is the part of the usual rate that is not refused, by a token bucket that
	// holds a tenth of a second's worth.
	Quota float64
}

// Helpable reports whether rejecting calls can do any good.
func (f *Fault) Helpable() bool { return f.DeadUntil+f.HungUntil+f.Capacity+f.Quota > 0 }

// Arena returns the ten incidents that breakers are compared on.
func Arena() []Incident {
	var all []Incident
	add := func(name string, deadline time.Duration, fault Fault) {
		all = append(all, Incident{Name: name, Pods: 20, Nodes: 5, Rate: 1000, Latency: 20 * time.Millisecond, Deadline: deadline, Second: time.Second, Fault: fault})
	}
	add("flaky10", time.Second, Fault{Failing: 0.1})
	add("flaky30", time.Second, Fault{Failing: 0.3})
	add("blips", time.Second, Fault{Blip: 30 * time.Millisecond})
	add("slow", time.Second, Fault{Slow: 400 * time.Millisecond})
	add("surge", time.Second, Fault{Surge: 4})
	add("outage", time.Second, Fault{DeadUntil: 28})
	add("hang", 5*time.Second, Fault{HungUntil: 28})
	add("overload", time.Second, Fault{Capacity: 0.5})
	add("cold", time.Second, Fault{DeadUntil: 14, Capacity: 0.1, Cold: true})
	add("quota", time.Second, Fault{Quota: 0.5})
	return all
}

// At returns the time of a second of the timeline.
func (in *Incident) At(second float64) time.Duration { return scale(in.Second, second) }

// Length returns how long calls go on arriving.
func (in *Incident) Length() time.Duration { return in.At(55) }

func (in *Incident) faulty(now time.Duration) bool { return now >= in.At(10) && now < in.At(40) }

// Arrival is one call of the traffic.
type Arrival struct {
	At  time.Duration
	Pod int
	// luck and service are drawn here, so that every breaker meets the same calls.
	luck    float64
	service time.Duration
}

// Traffic returns a function that gives the incident's calls in order.
func (in *Incident) Traffic(seed uint64) func() Arrival {
	random := rand.New(rand.NewPCG(seed, 2))
	var now time.Duration
	return func() Arrival {
		rate := in.Rate
		if in.Surge > 0 && in.faulty(now) {
			rate *= in.Surge
		}
		now += gap(random, rate)
		return in.draw(random, now, random.IntN(in.Pods))
	}
}

func (in *Incident) draw(random *rand.Rand, at time.Duration, pod int) Arrival {
	return Arrival{at, pod, random.Float64(), scale(in.Latency/2, 1+random.ExpFloat64())}
}

// Dependency is the model of one incident's dependency. Each breaker needs its own.
type Dependency struct {
	*Incident
	busyUntil time.Duration
	timely    float64
	tokens    float64
	filledAt  time.Duration
}

// never is when a hung call with no deadline ends.
const never = 1000 * 24 * time.Hour

// Serve takes a call that is sent now, and returns when and how it ends.
func (d *Dependency) Serve(call *Arrival, now time.Duration) (time.Duration, protocol.Ending) {
	end, ending := d.answer(call, now)
	if deadline := call.At + d.Deadline; d.Deadline > 0 && end > deadline {
		return deadline, protocol.Ending{Outcome: circuit.Failure, Class: "timeout", Timeout: true}
	}
	if ending.Outcome == circuit.Success && d.queues(now) {
		d.timely++
	}
	return end, ending
}

func (d *Dependency) answer(call *Arrival, now time.Duration) (time.Duration, protocol.Ending) {
	end, failed, refusedAt := now+call.service, protocol.Ending{Outcome: circuit.Failure, Class: "HTTP 503"}, now+d.Latency/20
	faulty := d.faulty(now)
	switch {
	case faulty && now < d.At(d.HungUntil):
		return never, failed
	case faulty && now < d.At(d.DeadUntil):
		return end, failed
	case faulty && d.Quota > 0:
		rate := d.Quota * d.Rate
		d.tokens, d.filledAt = min(max(2, rate*d.Second.Seconds()/10), d.tokens+rate*(now-d.filledAt).Seconds()), now
		if d.tokens < 1 {
			return refusedAt, protocol.Ending{Outcome: circuit.Failure, Class: "HTTP 429", Throttled: true}
		}
		d.tokens--
	}
	if d.queues(now) {
		capacity, wait := d.Capacity, max(0, d.busyUntil-now)
		if d.Cold {
			capacity += (1.5 - capacity) * min(1, d.timely/(4*d.Rate*d.Second.Seconds()))
		}
		if wait > 3*d.patience() {
			return refusedAt, failed
		}
		d.busyUntil = now + wait + scale(time.Second, 1/(capacity*d.Rate))
		end += wait
	}
	if !faulty {
		return end, protocol.Ending{}
	}
	if end += d.Slow; call.luck < d.Failing || (end-d.At(10))%d.At(4) < d.Blip {
		return end, failed
	}
	return end, protocol.Ending{}
}

// queues reports whether calls wait their turn. Only timely answers end a cold start.
func (d *Dependency) queues(now time.Duration) bool {
	return d.Capacity > 0 && (d.faulty(now) || d.Cold && now >= d.At(10))
}

// patience is the deadline, or what stands in for it in the length of a queue.
func (d *Dependency) patience() time.Duration {
	if d.Deadline == 0 {
		return d.Second
	}
	return d.Deadline
}

// hopeless reports whether a client that knows the model would hold a call back.
// It queues for at most a second, or a long deadline would let it be served after the fault.
func (d *Dependency) hopeless(call *Arrival, now time.Duration) bool {
	trial := *d
	_, ending := trial.Serve(call, now)
	return ending.Timeout || ending.Outcome == circuit.Success && d.queues(now) && d.busyUntil-now > d.Second
}
