package circuit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// Recent is a pod's latest calls, the older ones fading. It shows whose calls are
// behind the trouble that Control sees in the fleet's totals.
type Recent struct {
	Calls, Failures, Slow float64
	// Unanswered is the calls that have started since one last ended.
	Unanswered float64
}

func (r *Recent) add(other Recent) {
	*r = Recent{r.Calls + other.Calls, r.Failures + other.Failures, r.Slow + other.Slow, r.Unanswered + other.Unanswered}
}

// faded returns r as it is after a time with no calls. It covers about the fleet's
// last fifty calls, or half a second if that is more.
func (r Recent) faded(elapsed time.Duration, fleet *Control) Recent {
	kept := math.Exp(-max(0, elapsed.Seconds()) / max(fleet.timeUnit()/2, 50/max(fleet.Offered, 1)))
	return Recent{r.Calls * kept, r.Failures * kept, r.Slow * kept, r.Unanswered}
}

// Update adds a pod's traffic of the last elapsed time. What is recent and what is
// slow depend on the fleet's controller.
func (r *Recent) Update(t Traffic, elapsed time.Duration, fleet *Control) {
	*r = r.faded(elapsed, fleet)
	r.add(Recent{Calls: t.counted(), Failures: t.Failures, Slow: t.Timeouts})
	if fleet.Latency > 0 && t.latency() > 1.2*fleet.Latency+min(fleet.targetDelay(), fleet.timeUnit())/4 {
		r.Slow += t.Successes
	}
	r.Unanswered = t.unanswered(r.Unanswered)
}

// Confirm decides whether a concern about the fleet's totals is the dependency's
// doing, and not one node's or one workload's. For a concern that trips, it
// returns the cause.
func (f *Fleet) Confirm(c *Config, concern Concern, control *Control) (Cause, bool) {
	v := f.viewAt(c, f.CalledAt, Never)
	cause := Cause{Rule: string(concern)}
	var all Recent
	for i := range v {
		p := &v[i]
		if p.recent = p.Recent.faded(f.CalledAt.Sub(p.AsOf), control); !p.excluded {
			cause.Add(p.counts)
			all.add(p.recent)
		}
	}
	switch concern {
	case Dead, Hung:
		// The totals may have lacked a success that the roll call has now brought.
		lastSuccess, _, _ := f.lastSuccesses()
		if concern == Hung {
			cause.Unanswered = int64(all.Unanswered)
			for i := range v {
				v[i].counts.ConsecutiveFailures += int64(v[i].Recent.Unanswered)
			}
		}
		return cause, f.CalledAt.Sub(lastSuccess) >= minDeadTime/2 && v.pooled(c).ConsecutiveFailures >= minDeadRun &&
			v.widespread(c, func(c Counts) bool { return c.ConsecutiveFailures > 0 })
	case Overloaded:
		return cause, v.general(c, all, func(r Recent) float64 { return r.Slow })
	}
	return cause, v.general(c, all, func(r Recent) float64 { return r.Failures })
}

// general reports whether bad calls are still common when the worst nodes, or the
// worst workload, are left out.
func (v view) general(c *Config, all Recent, bad func(Recent) float64) bool {
	return v.spreadOver(c, func(groups map[string]group, need int) bool {
		worstFirst := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
			return cmp.Or(cmp.Compare(bad(groups[b].recent), bad(groups[a].recent)), cmp.Compare(a, b))
		})
		var rest Recent
		for _, name := range worstFirst[need-1:] {
			rest.add(groups[name].recent)
		}
		return bad(rest) >= 1 && bad(rest)*all.Calls*2 >= bad(all)*rest.Calls
	})
}
