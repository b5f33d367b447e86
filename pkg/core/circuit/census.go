package circuit

import "time"

// IsolationDelay is how long a process must have been Red by itself before it is
// called isolated. Until then a roll call may yet turn the whole fleet Red.
const IsolationDelay = time.Second

// freshIsolation is how long the calls that isolated a node are still evidence
// against the dependency. It covers a report and a roll call that had to wait.
const freshIsolation = 3 * time.Second

// Account is one process's calls, as it last reported them. In a Census its
// instants are on Redis's clock and err in favor of success: failures are at
// their earliest possible time, and the last success at its latest.
type Account struct {
	Node string
	Counts
	// Streak is the failures since this process's own last success, oldest first.
	Streak                          []Run
	LastSuccess, OldestBad, LastBad Instant
	// IsolatedAt is when the process tripped by itself. It is zero if it is Green.
	IsolatedAt Instant
	// AsOf is when the account was drawn up.
	AsOf Instant
}

// Census is every process's account after a roll call.
type Census struct {
	Accounts []Account
	// CalledAt is when the roll call went out. Those who answered have reported
	// every call before it.
	CalledAt Instant
	// Floor is the newest success of the processes whose accounts are gone.
	Floor Instant
}

// Cause is why a breaker tripped.
type Cause struct {
	Rule string `json:"rule,omitempty"`
	Counts
	LastFailure string `json:"lastFailure,omitempty"`
}

// node is the accounts of one node, added up.
type node struct {
	Counts
	lastBad, isolatedAt Instant
}

// Judge decides whether the fleet trips. The pooled counts must meet a rule,
// leaving out nodes that were already isolated, and enough nodes must be
// failing: c.MinimumNodes of them, or all that made calls.
//
// A process trips by itself on the very call that meets a rule, before anyone
// has seen its counts. So the fleet is also judged as it stood at that call.
func (census Census) Judge(c *Config, rules Rules) (Cause, bool) {
	nodes := census.nodes(c, census.CalledAt)
	if cause, ok := judge(c, rules, nodes, Never); ok {
		return cause, true
	}
	var newest Instant
	for _, n := range nodes {
		newest = max(newest, n.isolatedAt)
	}
	if newest == 0 || census.CalledAt.Sub(newest) > freshIsolation {
		return Cause{}, false
	}
	return judge(c, rules, census.nodes(c, min(newest, census.CalledAt)), newest)
}

// judge applies the rules as of the instant at.
func judge(c *Config, rules Rules, nodes map[string]node, at Instant) (Cause, bool) {
	var pooled, all Counts
	isolated := 0
	for _, n := range nodes {
		all.Add(n.Counts)
		if n.isolatedAt != 0 {
			isolated++
		}
		if n.isolatedAt == 0 || n.isolatedAt >= at {
			pooled.Add(n.Counts)
		}
	}
	if isolated == len(nodes) {
		pooled = all // no healthy node is left to be spared
	}
	for _, rule := range rules {
		if !rule.Met(pooled) {
			continue
		}
		failing := isolated
		for _, n := range nodes {
			// Only the streak can be cut at an instant, so a node whose bad calls
			// went on past it is judged by its streak alone.
			if n.lastBad > at {
				n.Counts = Counts{ConsecutiveFailures: n.ConsecutiveFailures}
			}
			if n.isolatedAt == 0 && rule.Blames(n.Counts) {
				failing++
			}
		}
		if failing >= max(1, min(c.MinimumNodes, len(nodes))) {
			return Cause{Rule: rule.Name, Counts: pooled}, true
		}
	}
	return Cause{}, false
}

// nodes adds up the accounts of each node that made calls. The streak is the
// failures up to the instant until that are newer than every known success.
func (census Census) nodes(c *Config, until Instant) map[string]node {
	// A process knows the order of its own calls, so only the successes of
	// others can end its streak: hence the runner-up.
	newest, runnerUp, owner := census.Floor, census.Floor, -1
	for i := range census.Accounts {
		if at := census.Accounts[i].LastSuccess; at > newest {
			newest, runnerUp, owner = at, newest, i
		} else {
			runnerUp = max(runnerUp, at)
		}
	}
	windowStart := census.CalledAt.Add(-c.Span())
	nodes := make(map[string]node)
	for i := range census.Accounts {
		a := &census.Accounts[i]
		since := newest
		if i == owner {
			since = runnerUp
		}
		if c.Window > 0 {
			since = max(since, windowStart)
		}
		counts := a.Counts
		if a.AsOf < census.CalledAt {
			counts = a.aged(windowStart)
		}
		counts.ConsecutiveFailures = a.streak(since, until)
		// A broken node goes on failing its probes. An idle one only never makes any.
		isolated := a.IsolatedAt != 0 && max(a.LastBad, a.IsolatedAt) > windowStart.Add(-c.Recovery.MaxCoolOff)
		if counts == (Counts{}) && !isolated {
			continue
		}
		n := nodes[a.Node]
		n.Add(counts)
		n.lastBad = max(n.lastBad, a.LastBad)
		if isolated && (n.isolatedAt == 0 || a.IsolatedAt < n.isolatedAt) {
			n.isolatedAt = a.IsolatedAt
		}
		nodes[a.Node] = n
	}
	return nodes
}

// streak counts the failures that are surely after since and not after until.
func (a *Account) streak(since, until Instant) (failures int64) {
	var last int64
	for _, run := range a.Streak {
		if run.At > since && run.At <= until {
			failures, last = failures+run.N, run.N
		}
	}
	if a.LastBad > until && last > 1 { // only the first of that run is dated
		failures -= last - 1
	}
	return failures
}

// aged returns what can still be said of a process that did not answer. Its
// bad calls count while all are in the window, its successes while any is.
func (a *Account) aged(windowStart Instant) Counts {
	counts := a.Counts
	if a.OldestBad <= windowStart {
		counts.Failures, counts.SlowCalls = 0, 0
	}
	if a.LastSuccess <= windowStart {
		counts.Successes = 0
	}
	return counts
}
