package circuit

// The names of the built-in trip rules.
const (
	RuleConsecutiveFailures = "ConsecutiveFailures"
	RuleFailures            = "Failures"
	RuleFailureRate         = "FailureRate"
	RuleSlowCallRate        = "SlowCallRate"
)

// Rule is one reason to trip.
type Rule struct {
	Name string
	// Met reports whether the counts call for a trip.
	Met func(Counts) bool
	// Blames reports whether a node with these counts is among the failing ones.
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

// CustomRule makes a Rule of a program's own test. It blames every node with
// a failed or slow call.
func CustomRule(name string, met func(Counts) bool) Rule {
	return Rule{name, met, func(c Counts) bool { return c.Failures+c.SlowCalls > 0 }}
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
