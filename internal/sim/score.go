package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Tally is what callers met in an incident.
type Tally struct {
	// Offered, Served and Wasted count the calls from second 10 on. A wasted one was sent, and failed.
	Offered, Served, Wasted int
	// Goodput is the successes of the calls that began in each second.
	Goodput [55]int
}

// Arrived counts a call.
func (t *Tally) Arrived(in *Incident, at time.Duration) {
	if at >= in.At(10) {
		t.Offered++
	}
}

// Sent counts the outcome of an attempt at a call that arrived at the given time.
func (t *Tally) Sent(in *Incident, at time.Duration, outcome circuit.Outcome) {
	if outcome == circuit.Success {
		t.Goodput[at/in.Second]++
	}
	switch {
	case at < in.At(10):
	case outcome == circuit.Success:
		t.Served++
	default:
		t.Wasted++
	}
}

// Score is how well a breaker did, in percent.
type Score struct {
	// Served is its successes, of those that a client that knows the model gets.
	Served float64
	// Wasted is the calls that it sent and that failed, of all offered.
	Wasted float64
}

// Score compares the tally with that of Incident.Ideal.
func (t *Tally) Score(ideal *Tally) Score {
	return Score{min(100, 100*float64(t.Served)/float64(max(1, ideal.Served))), 100 * float64(t.Wasted) / float64(max(1, t.Offered))}
}

// Breakers puts a call through the breaker of one pod.
type Breakers func(pod int, call *Call)

// Ideal returns the tally of a client that knows the model.
func (in *Incident) Ideal(seed uint64) *Tally { return in.Play(new(Clock), seed, nil) }

// NewWorld returns the incident's fleet of Signalbox pods, with an empty spec and a Redis nearby.
func (in *Incident) NewWorld(seed uint64) *World {
	w := NewWorld(new(Clock), circuit.Config{}, seed)
	for i := range in.Pods {
		w.AddPod(fmt.Sprint("node-", i%in.Nodes), "app", 250*time.Microsecond)
	}
	return w
}

// Admit implements Breakers.
func (w *World) Admit(pod int, call *Call) { w.Pods[pod].Admit(call) }

// Play returns the tally of some breakers that run on the given clock. With none, it
// is that of a client that knows the model.
func (in *Incident) Play(clock *Clock, seed uint64, breakers Breakers) *Tally {
	tally, dependency, traffic, retries := new(Tally), &Dependency{Incident: in}, in.Traffic(seed), rand.New(rand.NewPCG(seed, 3))
	var attempt func(arrival Arrival, first time.Duration, left int)
	attempt = func(arrival Arrival, first time.Duration, left int) {
		retry := func() {
			if left > 0 {
				attempt(in.draw(retries, clock.Now(), arrival.Pod), first, left-1)
			}
		}
		call := new(Call)
		if in.Deadline > 0 {
			call.Deadline = arrival.At + in.Deadline
		}
		call.Decided = func(runs bool) {
			if !runs {
				retry()
				return
			}
			end, ending := dependency.Serve(&arrival, clock.Now())
			if tally.Sent(in, first, ending.Outcome); end == never || call.End == nil && (left == 0 || ending.Outcome == circuit.Success) {
				return
			}
			clock.At(end, func() {
				if call.End != nil {
					call.End(ending)
				}
				if ending.Outcome != circuit.Success {
					retry()
				}
			})
		}
		if breakers == nil {
			call.Decided(!dependency.hopeless(&arrival, clock.Now()))
		} else {
			breakers(arrival.Pod, call)
		}
	}
	// Traffic begins at a random time, so that the fault meets the breaker's rhythm at any point.
	begins := in.At(3 * retries.Float64())
	for arrival := traffic(); arrival.At < in.Length(); arrival = traffic() {
		if arrival.At < begins {
			continue
		}
		clock.Run(arrival.At)
		tally.Arrived(in, arrival.At)
		attempt(arrival, arrival.At, in.Retries)
	}
	clock.Run(in.Length() + in.Second)
	return tally
}
