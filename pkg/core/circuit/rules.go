package circuit

import "time"

// The names of the built-in trip rules.
const (
	RuleConsecutiveFailures = "ConsecutiveFailures"
	RuleFailures            = "Failures"
	RuleFailureRate         = "FailureRate"
	RuleSlowCallRate        = "SlowCallRate"
)

// Cause is why a breaker tripped.
type Cause struct {
	Rule string `json:"rule,omitempty"`
	Counts
	LastFailure string `json:"lastFailure,omitempty"`
	// RetryAfter is how long the last failure asked callers to stay away.
	RetryAfter time.Duration `json:"retryAfter,omitempty"`
	// Unanswered is the calls that had started and not ended, when the rule is Hung.
	Unanswered int64 `json:"unanswered,omitempty"`
}

// Rule is one reason to trip.
type Rule struct {
	Name string
	// Met reports whether the counts call for a trip.
	Met func(Counts) bool
	// Blames reports whether a node or a workload with these counts is among the failing ones.
	Blames func(Counts) bool
}

// Rules is a breaker's trip rules, of which any one trips.
type Rules []Rule

// Met returns the name of the first rule that the counts meet.
func (rules Rules) Met(c Counts) (string, bool) {
	for i := range rules {
		if rules[i].Met(c) {
			return rules[i].Name, true
		}
	}
	return "", false
}

// Rules returns the rules that a resolved Trip lists.
func (t Trip) Rules() Rules {
	var rules Rules
	streak := func(c Counts) int64 { return c.ConsecutiveFailures }
	failures := func(c Counts) int64 { return c.Failures }
	slow := func(c Counts) int64 { return c.SlowCalls }
	if t.ConsecutiveFailures > 0 {
		rules = append(rules, countRule(RuleConsecutiveFailures, streak, t.ConsecutiveFailures))
	}
	if t.Failures > 0 {
		rules = append(rules, countRule(RuleFailures, failures, t.Failures))
	}
	if r := t.FailureRate; r.Percent > 0 {
		rules = append(rules, rateRule(RuleFailureRate, failures, r.Percent, r.MinimumCalls))
	}
	if r := t.SlowCallRate; r.Percent > 0 {
		rules = append(rules, rateRule(RuleSlowCallRate, slow, r.Percent, r.MinimumCalls))
	}
	return rules
}

// SuccessCanTrip reports whether successes alone could meet a rule, by bringing
// the calls up to its minimum.
func (t Trip) SuccessCanTrip(c Counts) bool {
	short := func(bad int64, percent, minimumCalls int) bool {
		return c.Calls() < int64(minimumCalls) && bad*100 >= int64(percent)*int64(minimumCalls)
	}
	return short(c.Failures, t.FailureRate.Percent, t.FailureRate.MinimumCalls) ||
		short(c.SlowCalls, t.SlowCallRate.Percent, t.SlowCallRate.MinimumCalls)
}

// Sustained times how long a rule has been met, for Trip.For. The zero Sustained
// is a rule that is not met.
type Sustained struct{ since Instant }

// Update notes whether the rule is met now, and reports whether it has been for long enough.
func (s *Sustained) Update(c *Config, met bool, now Instant) bool {
	switch {
	case !met:
		s.since = 0
	case s.since == 0:
		s.since = now
	}
	return now >= s.Due(c)
}

// Since returns when the rule began to be met, or zero.
func (s *Sustained) Since() Instant { return s.since }

// Due returns when the rule will have been met for long enough, or Never.
func (s *Sustained) Due(c *Config) Instant {
	if s.since == 0 {
		return Never
	}
	return s.since.Add(c.Trip.For)
}

func countRule(name string, bad func(Counts) int64, threshold int) Rule {
	return Rule{
		Name:   name,
		Met:    func(c Counts) bool { return bad(c) >= int64(threshold) },
		Blames: func(c Counts) bool { return bad(c) > 0 },
	}
}

func rateRule(name string, bad func(Counts) int64, percent, minimumCalls int) Rule {
	atRate := func(c Counts) bool {
		n := bad(c)
		return n > 0 && n*100 >= c.Calls()*int64(percent)
	}
	return Rule{
		Name:   name,
		Met:    func(c Counts) bool { return c.Calls() >= int64(minimumCalls) && atRate(c) },
		Blames: atRate,
	}
}
