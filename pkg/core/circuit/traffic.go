package circuit

import (
	"math"
	"time"
)

// Traffic is what Control reads: sums over calls, which can be added across pods
// and subtracted across time.
type Traffic struct {
	// Started calls ran, and Rejected ones did not.
	Started  float64 `json:"started,omitempty"`
	Rejected float64 `json:"rejected,omitempty"`

	Successes float64 `json:"successes,omitempty"`
	Failures  float64 `json:"failures,omitempty"`
	Ignored   float64 `json:"ignored,omitempty"`
	// Answered is the streams whose first answer has come, less those that have since
	// ended. So a stream is under way only until its answer, and ends only once.
	Answered float64 `json:"answered,omitempty"`
	// Timeouts and Throttled are the failures that ran out of time, and those that
	// the dependency refused for its rate limit.
	Timeouts  float64 `json:"timeouts,omitempty"`
	Throttled float64 `json:"throttled,omitempty"`

	// Latency is that of successes, and Deadline the time that calls were allowed.
	Latency  Durations `json:"latency,omitzero"`
	Deadline Durations `json:"deadline,omitzero"`
}

// Durations sums durations by their logarithms. Their mean is then the geometric
// one, which a heavy tail or a few long polls hardly move.
type Durations struct {
	N      float64 `json:"n"`
	LogSum float64 `json:"logSum"`
}

// LogSeconds is one duration's part of Durations.LogSum.
func LogSeconds(d time.Duration) float64 { return math.Log(max(d, time.Microsecond).Seconds()) }

// Scaled returns a sample as if it had been taken of n durations.
func (d Durations) Scaled(n float64) Durations {
	if d.N <= 0 {
		return Durations{}
	}
	return Durations{n, d.LogSum / d.N * n}
}

// mean returns the geometric mean in seconds, or zero if there is none.
func (d Durations) mean() float64 {
	if d.N < 0.5 {
		return 0
	}
	return math.Exp(min(max(d.LogSum/d.N, LogSeconds(0)), LogSeconds(MaxDuration)))
}

// Plus returns t + times*other.
func (t Traffic) Plus(other Traffic, times float64) Traffic {
	return Traffic{
		t.Started + times*other.Started, t.Rejected + times*other.Rejected,
		t.Successes + times*other.Successes, t.Failures + times*other.Failures, t.Ignored + times*other.Ignored,
		t.Answered + times*other.Answered, t.Timeouts + times*other.Timeouts, t.Throttled + times*other.Throttled,
		Durations{t.Latency.N + times*other.Latency.N, t.Latency.LogSum + times*other.Latency.LogSum},
		Durations{t.Deadline.N + times*other.Deadline.N, t.Deadline.LogSum + times*other.Deadline.LogSum},
	}
}

func (t *Traffic) offered() float64     { return t.Started + t.Rejected }
func (t *Traffic) counted() float64     { return t.Successes + t.Failures }
func (t *Traffic) ended() float64       { return max(0, t.counted()+t.Ignored+t.Answered) }
func (t *Traffic) failureRate() float64 { return t.Failures / max(t.counted(), 1) }
func (t *Traffic) latency() float64     { return t.Latency.mean() }

// unanswered returns the calls that are under way and have started since the last
// answer, given those from before this traffic. An ignored call is no answer.
func (t *Traffic) unanswered(before float64) float64 {
	if t.Successes > 0 || t.counted()+t.Answered > 0 {
		return 0
	}
	return max(0, before+t.Started-t.ended())
}

// excess returns by how many standard deviations failures are above a rate.
func (t *Traffic) excess(rate float64) float64 {
	n := t.counted()
	return (t.Failures - rate*n) / math.Sqrt(n*rate*(1-rate)+0.5)
}

// Period is the traffic of a stretch of time.
type Period struct {
	Traffic
	Seconds float64 `json:"seconds,omitempty"`
}

func (p *Period) add(other Period) {
	*p = Period{p.Plus(other.Traffic, 1), p.Seconds + other.Seconds}
}

func (p Period) withoutTimeouts() *Period {
	p.Failures, p.Timeouts = p.Failures-p.Timeouts, 0
	return &p
}

func (p *Period) rate(calls float64) float64 { return calls / max(p.Seconds, 1e-3) }

// endRate returns the rate at which calls ended, plus so many standard deviations.
func (p *Period) endRate(deviations float64) float64 {
	return p.rate(p.ended() + deviations*math.Sqrt(p.ended()))
}

// Reading is running totals of traffic at one moment.
type Reading struct {
	Totals Traffic `json:"totals,omitzero"`
	At     Instant `json:"at,omitempty"`
	// Series names the run of totals. Readings of different series cannot be subtracted.
	Series int64 `json:"series,omitempty"`
}

// Admits decides one call of a breaker that lets a share of them through. Tickets
// are consecutive numbers. Multiplying by the golden ratio spreads them evenly, so
// calls are admitted more smoothly than at random, and in no repeating pattern.
func Admits(ticket uint64, share float64) bool {
	return float64(ticket*0x9E3779B97F4A7C15>>11) < share*(1<<53)
}

// Percent rounds a share for people. Only none is 0, and only all is 100.
func Percent(share float64) int {
	if share <= 0 || share >= 1 {
		return int(100 * min(max(share, 0), 1))
	}
	return min(max(1, int(math.Round(100*share))), 99)
}
