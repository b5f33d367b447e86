package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"
)

// Draw returns a random incident of the arena's kinds, or a mixture of two: 1 to
// 1,000 pods, 10 to maxRate calls a second, latencies of 1 ms to 20 s, deadlines
// from three latencies to none, and sometimes callers that retry.
//
// An incident lasts at least 60 latencies, since no breaker can learn from calls
// that have not ended. A slow dependency also gets at most as many calls in all as
// a quick one at maxRate.
func Draw(seed uint64, maxRate float64) Incident {
	random := rand.New(rand.NewPCG(seed, 4))
	in := Incident{Pods: int(logUniform(random, 1, 1001)), Latency: between(random, time.Millisecond, 20*time.Second)}
	in.Nodes, in.Second = int(math.Ceil(float64(in.Pods)/logUniform(random, 1, 10))), max(time.Second, 2*in.Latency)
	in.Rate = logUniform(random, 10, max(10, maxRate/in.Second.Seconds()))
	if random.IntN(5) > 0 {
		in.Deadline = scale(in.Latency, logUniform(random, 3, 300))
	}
	if random.IntN(4) == 0 {
		in.Retries = 1 + random.IntN(2)
	}
	uniform := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	var kinds []string
	harmless := []func() string{
		func() string { in.Failing = uniform(0.02, 0.5); return "flaky" },
		func() string { in.Blip = between(random, 5*time.Millisecond, 100*time.Millisecond); return "blips" },
		func() string {
			if in.Slow = scale(in.Latency, logUniform(random, 1, 30)); in.Deadline > 0 {
				in.Slow = min(in.Slow, (in.Deadline-2*in.Latency)/2)
			}
			return "slow"
		},
		func() string { in.Surge = uniform(1.5, 5); return "surge" },
	}
	harmful := []func() string{
		func() string { in.DeadUntil = uniform(13, 35); return "outage" },
		func() string { in.HungUntil = uniform(13, 35); return "hang" },
		func() string { in.Capacity = uniform(0.2, 0.85); return "overload" },
		func() string {
			in.DeadUntil, in.Capacity, in.Cold = uniform(12, 18), uniform(0.1, 0.4), true
			return "cold"
		},
		func() string { in.Quota = uniform(0.2, 0.85); return "quota" },
	}
	if random.IntN(2) == 0 {
		kinds = append(kinds, harmless[random.IntN(len(harmless))]())
	} else {
		kinds = append(kinds, harmful[random.IntN(len(harmful))]())
	}
	if random.IntN(4) == 0 {
		kinds = append(kinds, harmless[random.IntN(len(harmless))]())
	}
	in.Name = strings.Join(kinds, "+")
	return in
}

func (in *Incident) String() string {
	var fault []string
	for _, field := range strings.Fields(strings.Trim(fmt.Sprintf("%+v", in.Fault), "{}")) {
		if name, value, _ := strings.Cut(field, ":"); value != "0" && value != "0s" && value != "false" {
			fault = append(fault, name+" "+longDecimals.ReplaceAllString(value, "$1"))
		}
	}
	return fmt.Sprintf("%d pods, %.0f calls a second, latency %v, deadline %v, %d retries: %s",
		in.Pods, in.Rate, in.Latency.Round(100*time.Microsecond), in.Deadline.Round(time.Millisecond), in.Retries, strings.Join(fault, ", "))
}

var longDecimals = regexp.MustCompile(`(\.\d\d)\d+`)
