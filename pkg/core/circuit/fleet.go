package circuit

import "time"

// IsolationDelay is how long a pod must have been Red by itself before it is
// called isolated. Until then a roll call may yet turn the whole fleet Red.
const IsolationDelay = time.Second

// freshIsolation is how long the calls that isolated a pod are still evidence
// against the dependency. It covers a report and a roll call that had to wait.
const freshIsolation = 3 * time.Second

// Snapshot is one pod's calls, as it last reported them. In a Fleet its instants
// are on Redis's clock and err in favor of success: the last success is at its
// latest possible time, and the rest at their earliest.
type Snapshot struct {
	Node, Workload string
	// AsOf is when the snapshot was taken. It may have been Uncertainty later.
	AsOf        Instant
	Uncertainty time.Duration
	// Gone is whether the pod has left or fallen silent.
	Gone bool

	// LastCall is when the pod last made or rejected a call. Like LastSuccess it
	// outlives a transition, so a healthy pod is known before it has called again.
	LastCall, LastSuccess Instant

	Counts
	// Streak is the failures since this pod's own last success, oldest first.
	Streak             []Run
	OldestBad, LastBad Instant
	// IsolatedAt is set while the pod rejects calls by its own verdict, and
	// IsolatedRule while that is a trip.
	IsolatedAt   Instant
	IsolatedRule string
	// Recent is filled in only in automatic mode.
	Recent Recent
}

// Fleet is every pod's snapshot after a roll call.
type Fleet struct {
	Snapshots []Snapshot
	// CalledAt is when the roll call went out. Those who answered have reported
	// every call before it.
	CalledAt Instant
	// DroppedSuccess is the newest success of the pods whose snapshots have been dropped.
	DroppedSuccess Instant
}

// Judge decides whether the fleet trips by its listed rules: the counts of the
// pods that are not isolated must meet one, and the failing pods must be spread
// over enough nodes and workloads.
func (f *Fleet) Judge(c *Config, rules Rules) (Cause, bool) {
	for _, view := range f.views(c) {
		for _, rule := range rules {
			if pooled := view.pooled(c); rule.Met(pooled) && view.widespread(c, rule.Blames) {
				return Cause{Rule: rule.Name, Counts: pooled}, true
			}
		}
	}
	return Cause{}, false
}

// Candidates returns the pooled counts on which a program's own rule would trip
// the fleet. Such a rule blames every pod with a failed or slow call.
func (f *Fleet) Candidates(c *Config) (candidates []Counts) {
	for _, view := range f.views(c) {
		if view.widespread(c, func(c Counts) bool { return c.Failures+c.SlowCalls > 0 }) {
			candidates = append(candidates, view.pooled(c))
		}
	}
	return candidates
}

// AllIsolated decides whether the fleet trips because every pod that is still
// calling has tripped by itself. Status would otherwise be Green while no call runs.
func (f *Fleet) AllIsolated(c *Config) (Cause, bool) {
	var cause Cause
	view := f.viewAt(c, f.CalledAt, Never)
	for _, p := range view {
		switch {
		case p.isolated && p.IsolatedRule != "":
			cause.Rule = p.IsolatedRule
			cause.Add(p.counts)
		case !p.Gone:
			return Cause{}, false
		}
	}
	return cause, cause.Rule != "" && view.widespread(c, func(Counts) bool { return false })
}

// views returns the fleet as it stands, and as it stood when a pod last tripped
// by itself if that was a moment ago. A pod trips on the very call that meets a
// rule, before anyone has seen its counts, so they must count once for the fleet.
func (f *Fleet) views(c *Config) []view {
	views := []view{f.viewAt(c, f.CalledAt, Never)}
	var newest *Snapshot
	for _, p := range views[0] {
		if p.isolated && (newest == nil || p.IsolatedAt > newest.IsolatedAt) {
			newest = p.Snapshot
		}
	}
	if newest != nil && f.CalledAt.Sub(newest.IsolatedAt) <= freshIsolation {
		until := min(newest.IsolatedAt.Add(newest.Uncertainty), f.CalledAt)
		if views = append(views, f.viewAt(c, until, newest.IsolatedAt)); c.Keyed {
			// A key's roll call takes so long that many pods may have tripped unseen during the last.
			views = append(views, f.viewAt(c, until, newest.IsolatedAt.Add(-IsolationDelay)))
		}
	}
	return views
}

// lastSuccesses returns the newest success, whose it was, and the newest of any other pod.
func (f *Fleet) lastSuccesses() (newest Instant, owner int, runnerUp Instant) {
	newest, owner, runnerUp = f.DroppedSuccess, -1, f.DroppedSuccess
	for i := range f.Snapshots {
		if at := f.Snapshots[i].LastSuccess; at > newest {
			newest, owner, runnerUp = at, i, newest
		} else {
			runnerUp = max(runnerUp, at)
		}
	}
	return newest, owner, runnerUp
}

// viewAt returns the pods that have been calling. Their streaks are the failures
// up to until that are newer than every known success. Pods isolated before
// cutoff are left out of the pooled counts.
func (f *Fleet) viewAt(c *Config, until, cutoff Instant) view {
	newest, owner, runnerUp := f.lastSuccesses()
	windowStart := f.CalledAt.Add(-c.Span())
	// A broken pod goes on failing its probes. An idle one never makes any.
	probedSince := windowStart.Add(-max(c.Recovery.CoolOff, c.Recovery.MaxCoolOff, maxAutomaticWait))
	pods := make(view, 0, len(f.Snapshots))
	for i := range f.Snapshots {
		s := &f.Snapshots[i]
		since := newest
		if i == owner { // a pod knows the order of its own calls
			since = runnerUp
		}
		if c.Window > 0 {
			since = max(since, windowStart)
		}
		p := pod{Snapshot: s, counts: s.Counts}
		if s.AsOf.Add(s.Uncertainty) < f.CalledAt {
			p.counts = s.aged(windowStart)
		}
		p.counts.ConsecutiveFailures = s.streak(since, until)
		p.isolated = s.IsolatedAt != 0 && !s.Gone && max(s.LastBad, s.LastCall, s.IsolatedAt) > probedSince
		p.excluded = p.isolated && s.IsolatedAt < cutoff
		p.continued = s.LastBad > cutoff
		if p.counts != (Counts{}) || p.isolated || s.LastCall > windowStart {
			pods = append(pods, p)
		}
	}
	return pods
}

// streak counts the failures that are surely after since and surely not after until.
func (s *Snapshot) streak(since, until Instant) (failures int64) {
	until = until.Add(-s.Uncertainty)
	var last int64
	for _, run := range s.Streak {
		if run.At > since && run.At <= until {
			failures, last = failures+run.N, run.N
		}
	}
	if s.LastBad > until && last > 1 { // only the first of that run is dated
		failures -= last - 1
	}
	return failures
}

// aged returns what can still be said of an old snapshot. Its bad calls count
// while all of them are in the window, and its successes while any is.
func (s *Snapshot) aged(windowStart Instant) Counts {
	counts := s.Counts
	if s.OldestBad <= windowStart {
		counts.Failures, counts.SlowCalls, counts.Cancelled = 0, 0, 0
	}
	if s.LastSuccess <= windowStart {
		counts.Successes = 0
	}
	return counts
}
