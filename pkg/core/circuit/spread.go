package circuit

// This file tells a failing dependency from a failing caller. One bad node or one
// bad workload makes its own pods fail, and a bad dependency makes everyone's.

// pod is a snapshot as one verdict reads it.
type pod struct {
	*Snapshot
	counts   Counts
	recent   Recent
	isolated bool
	// excluded is whether it was isolated so early that its calls say nothing now.
	excluded bool
	// continued is whether its bad calls went on past the instant being judged.
	continued bool
}

// view is the pods that have been calling.
type view []pod

// group is the pods of one node or one workload.
type group struct {
	// counts and recent leave out the excluded pods.
	counts Counts
	recent Recent
	// isolatedAt is the newest isolation, and lastSuccess the newest success of the other pods.
	isolatedAt, lastSuccess Instant
	excluded, continued     bool
}

// broken reports whether a pod has tripped by itself, and no other pod of the group
// has shown since that the fault is that pod's alone.
func (g *group) broken() bool { return g.isolatedAt > g.lastSuccess }

func byNode(s *Snapshot) string     { return s.Node }
func byWorkload(s *Snapshot) string { return s.Workload }

func (v view) groups(name func(*Snapshot) string) map[string]group {
	groups := make(map[string]group)
	for _, p := range v {
		key := name(p.Snapshot)
		g := groups[key]
		if p.isolated {
			g.isolatedAt = max(g.isolatedAt, p.IsolatedAt)
		} else if !p.Gone {
			g.lastSuccess = max(g.lastSuccess, p.LastSuccess)
		}
		if p.excluded {
			g.excluded = true
		} else {
			g.counts.Add(p.counts)
			g.recent.add(p.recent)
			g.continued = g.continued || p.continued
		}
		groups[key] = g
	}
	return groups
}

// pooled adds up the counts of the pods that are not excluded. While too few nodes
// are broken to trip the fleet, their other pods are left out too: they are about
// to be isolated, and a stray failure elsewhere must not make a trip of that.
func (v view) pooled(c *Config) Counts {
	var sound, broken Counts
	brokenNodes, nodes := 0, v.groups(byNode)
	for _, g := range nodes {
		if g.excluded && g.broken() {
			brokenNodes++
			broken.Add(g.counts)
		} else {
			sound.Add(g.counts)
		}
	}
	if brokenNodes >= min(c.MinimumNodes, len(nodes)) {
		sound.Add(broken)
	}
	return sound
}

// spreadOver reports whether test holds both for the nodes and for the workloads.
// It is told how many groups must be failing: MinimumNodes nodes and two workloads,
// or all that there are. A MinimumNodes of 1 lets any one caller trip the fleet.
func (v view) spreadOver(c *Config, test func(groups map[string]group, need int) bool) bool {
	nodes, workloads := v.groups(byNode), v.groups(byWorkload)
	return len(v) > 0 && test(nodes, min(c.MinimumNodes, len(nodes))) && test(workloads, min(c.MinimumNodes, 2, len(workloads)))
}

// widespread reports whether enough nodes and workloads are broken, or are blamed by a rule.
func (v view) widespread(c *Config, blames func(Counts) bool) bool {
	return v.spreadOver(c, func(groups map[string]group, need int) bool {
		for _, g := range groups {
			if g.continued { // only the streak can be cut at an instant
				g.counts = Counts{ConsecutiveFailures: g.counts.ConsecutiveFailures}
			}
			if g.broken() || blames(g.counts) {
				need--
			}
		}
		return need <= 0
	})
}
