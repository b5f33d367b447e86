package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// HealthyDay plays an automatic breaker through a day with only ordinary noise, and
// returns how many calls were made and how many were rejected. One call in a hundred
// fails, and one in fifty is a long poll. Latency has a heavy tail. Traffic is fifty
// times as high at noon as at night. Processes pause for up to 3 s, and every pod
// is replaced three times. A length under 24 hours runs the same day faster.
func HealthyDay(seed uint64, length time.Duration, trace func(line string)) (calls, rejected int) {
	w, dice := NewWorld(new(Clock), circuit.Config{}, seed), rand.New(rand.NewPCG(seed, 6))
	w.Trace = trace
	peak, latency := logUniform(dice, 10, 300), between(dice, 2*time.Millisecond, 300*time.Millisecond)
	deadline := max(2*time.Second, 50*latency)
	pods := make([]*Pod, 1+dice.IntN(12))
	start := func(i int) { pods[i] = w.AddPod(fmt.Sprint("node-", i/2), "app", 300*time.Microsecond) }
	for i := range pods {
		start(i)
	}
	w.every(length*3/10, func() {
		for i := range pods {
			w.After(time.Duration(i)*5*time.Second, func() {
				w.After(5*time.Second, pods[i].Close)
				start(i)
			})
		}
	})
	w.every(time.Minute, func() { pods[dice.IntN(len(pods))].Pause(between(dice, 20*time.Millisecond, 3*time.Second)) })

	for w.Now() < length {
		daylight := (1 - math.Cos(2*math.Pi*float64(w.Now())/float64(length))) / 2
		w.Run(w.Now() + gap(dice, peak*(0.02+0.98*daylight)))
		p, took, allowed := pods[dice.IntN(len(pods))], scale(latency, math.Exp(dice.NormFloat64())), deadline
		if dice.IntN(50) == 0 {
			took, allowed = between(dice, 5*time.Second, 30*time.Second), time.Minute
		}
		call, fails := &Call{Deadline: max(w.Now(), p.pausedUntil) + allowed}, dice.IntN(100) == 0
		call.Decided = func(runs bool) {
			if calls++; !runs {
				rejected++
				return
			}
			w.At(min(w.Now()+took, call.Deadline), func() {
				// An answer that comes during a pause is read after it, perhaps too late.
				if late := max(w.Now(), p.pausedUntil) >= call.Deadline; late || fails {
					call.End(protocol.Ending{Outcome: circuit.Failure, Timeout: late})
				} else {
					call.End(protocol.Ending{})
				}
			})
		}
		p.Admit(call)
	}
	return calls, rejected
}
