package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const doctorCommand = "kubectl signalbox doctor"

// Explain says why a breaker has its color, since when, and what happens next.
// noLeader is what NoLeader said of the operator.
func (b Breaker) Explain(style Style, noLeader string) string {
	return style.Line(b.Key(), b.headline()) + "\n" + style.sections(b.sections(noLeader))
}

func (s Style) sections(all []section) string {
	var out strings.Builder
	for _, part := range all {
		out.WriteString(s.block(part.label, part.tint, len("Clients  "), part.passages))
	}
	return out.String()
}

// headline follows the breaker's name.
func (b Breaker) headline() string {
	headline := "is " + string(b.Color())
	if b.Status.Since != nil && b.Color() == v1alpha1.ColorYellow {
		headline += ", and has not been Green since " + at(b.Status.Since.Time, b.Now)
	} else if b.Status.Since != nil {
		headline += ", since " + at(b.Status.Since.Time, b.Now)
	}
	return headline + "."
}

// section is one labelled part of an explanation. One with no passages is not shown.
type section struct {
	label    string
	tint     tint
	passages []passage
}

func (b Breaker) sections(noLeader string) []section {
	sections := []section{{"Stale", yellow, b.staleness(noLeader)}, {"Why", bold, b.why()}}
	for _, d := range b.Diagnoses() {
		sections = append(sections, section{d.Culprit.label(), yellow, []passage{say(d.Text + " " + d.Advice)}})
	}
	return append(sections,
		section{"Calls", bold, append(b.calls(), b.traffic()...)},
		section{"Next", bold, b.next()},
		section{"Keys", yellow, b.keys()},
		section{"Clients", bold, b.clients()},
		section{"History", bold, b.past()},
		section{"Clocks", yellow, b.clocks()})
}

func (b Breaker) staleness(noLeader string) []passage {
	var out []passage
	if l := b.lag(); l != nil && b.reconciled() {
		out = append(out, say(fmt.Sprintf("Status is behind: %s. The rest of this is what the operator last wrote.", l.what)))
	}
	if noLeader != "" {
		out = append(out, say(noLeader))
	}
	if len(out) == 0 {
		return nil
	}
	return append(out, say("Pods trip and recover without the operator, but edits, locks and resets wait for it."), run(doctorCommand))
}

func (b Breaker) why() []passage {
	if !b.reconciled() {
		return []passage{say("No operator has looked at it since it was created at " + at(b.CreationTimestamp.Time, b.Now) + ".")}
	}
	if p := b.Problem(); p != nil {
		out := []passage{say("The operator cannot tell the color. " + sentence(p.Message))}
		if lock := b.Status.Lock; lock != nil {
			out = append(out, say("When last seen it was "+DescribeLock(lock)+"."))
		}
		if b.Status.RecoveryScheduledAfter != nil {
			out = append(out, say("When last seen it had tripped, and not recovered."))
		}
		return out
	}
	if lock := b.lock(); lock != nil {
		return b.whyLocked(lock)
	}
	out := b.history()
	if end := later(lockEnd(b.Spec.Lock), lockEnd(b.Spec.EmergencyLock)); !end.IsZero() && b.Status.ObservedGeneration == b.Generation {
		out = append(out, say("The lock in its spec ended at "+at(end, b.Now)+", and has no effect."))
	}
	return out
}

func (b Breaker) whyLocked(lock *v1alpha1.Lock) []passage {
	words := fmt.Sprintf("It is locked %s, with no reason given.", lock.Color)
	if lock.Reason != "" {
		words = fmt.Sprintf(`It is locked %s: "%s".`, lock.Color, lock.Reason)
	}
	if applier := b.shownLockApplier(); applier != "" {
		words += " The lock is in a manifest that " + applier + " applies."
	} else if owners := b.lockOwners(); len(owners) > 0 {
		words += " The lock was set through " + owners[0].Manager + "."
	}
	if b.lockFollows() {
		words += " It wins over spec.lock, which has it " + DescribeLock(b.Spec.Lock) + "."
	}
	if trip := b.Status.LastTrip; b.tripped() && trip != nil {
		return []passage{say(words), say("Beneath the lock it is tripped. " + b.describeTrip(trip))}
	}
	return []passage{say(words), say("Beneath the lock it is Green.")}
}

// lockFollows reports whether another lock lies beneath the one in force.
func (b Breaker) lockFollows() bool {
	return b.UnderEmergencyLock() && b.Spec.Lock != nil && !b.Ended(b.Spec.Lock)
}

// history says how an unlocked breaker came by its color.
func (b Breaker) history() []passage {
	trip := b.Status.LastTrip
	if c := b.shedding(); c != nil {
		return []passage{say(sentence(c.Message)), say("Rejecting the excess at once lets the rest succeed.")}
	}
	if b.limiting() {
		return []passage{say("It is letting calls back in after a trip or a spell of shedding, a growing share at a time.")}
	}
	if trip == nil {
		return []passage{say("It has never tripped.")}
	}
	out := []passage{say(b.describeTrip(trip))}
	probing, recovered := timeOf(b.Status.RecoveryStartedAt), timeOf(b.Status.RecoveredAt)
	switch {
	case b.Color() == v1alpha1.ColorYellow:
		out = append(out, say("The cool-off has ended, and probes have not yet decided."))
	case b.Color() == v1alpha1.ColorRed && probing.After(trip.Time.Time) && !b.probesQuickly():
		out = append(out, say("It was last Yellow at "+at(probing, b.Now)+", and that recovery failed."))
	case b.Color() == v1alpha1.ColorRed:
	case !recovered.Before(trip.Time.Time):
		out = slices.Insert(out, 0, say("Probes succeeded at "+at(recovered, b.Now)+"."))
	default:
		out = slices.Insert(out, 0, say("It was reset after its last trip."))
	}
	return out
}

func (b Breaker) describeTrip(trip *v1alpha1.LastTrip) string {
	calls := Count(trip.Successes+trip.Failures, "call")
	cause := fmt.Sprintf("%d of %s failed", trip.Failures, calls)
	switch trip.Rule {
	case circuit.RuleConsecutiveFailures:
		cause = Count(trip.ConsecutiveFailures, "call") + " in a row failed"
	case circuit.RuleSlowCallRate:
		cause = fmt.Sprintf("%d of %s were slow", trip.SlowCalls, calls)
	}
	words := fmt.Sprintf("It tripped at %s by rule %s: %s.", at(trip.Time.Time, b.Now), trip.Rule, cause)
	if seen := automaticCause(trip); seen != "" {
		words = fmt.Sprintf("It tripped at %s because the dependency %s.", at(trip.Time.Time, b.Now), seen)
	}
	if trip.LastError != "" {
		words += " The last failure was: " + sentence(trip.LastError)
	}
	if b.Status.Trips > 1 {
		words += fmt.Sprintf(" That was trip number %d.", b.Status.Trips)
	}
	return words
}

// automaticCause says what an automatic breaker saw, or "" for any other trip.
func automaticCause(trip *v1alpha1.LastTrip) string {
	switch circuit.Concern(trip.Rule) {
	case circuit.Dead:
		return "seemed dead: " + Count(trip.ConsecutiveFailures, "call") + " in a row failed, and none succeeded in any pod"
	case circuit.Hung:
		return "seemed hung: " + Count(trip.Unanswered, "call") + " had started, and none ended for far longer than usual"
	case circuit.MostlyFailing:
		return "failed four calls in five, for a second or more"
	}
	return ""
}

// calls says what becomes of a call now.
func (b Breaker) calls() []passage {
	lock := b.lock()
	var words string
	switch color := b.Color(); {
	case !b.reconciled():
		words = "Each pod runs a breaker of its own, on the config in its code."
	case color == v1alpha1.ColorUnknown:
		words = "Pods still protect themselves. One that cannot use Redis keeps its last config, and trips and recovers alone."
	case lock != nil && color == v1alpha1.ColorGreen:
		words = "Every call runs, and no failure counts. The dependency has no protection."
	case lock != nil && b.observes():
		words = "Every call is rejected. A Red lock rejects in Observe mode too."
	case b.observes():
		words = "Every call runs. In Observe mode colors move and are reported, but only a Red lock rejects."
		if n := b.Status.WouldReject; n > 0 {
			words += " The attached processes would have rejected at least " + Count(n, "call") + " since they began."
		}
	case b.limiting():
		words = fmt.Sprintf("About %d%% of calls run, and the rest are rejected.", *b.Status.AdmittedPercent)
	case color == v1alpha1.ColorRed && lock == nil && b.coolOffEnd().IsZero():
		words = "Every call is rejected, except the probes."
	case color == v1alpha1.ColorRed:
		words = "Every call is rejected."
	case color == v1alpha1.ColorYellow:
		words = "Probes run, and every other call is rejected."
	case b.isolated() != nil:
		words = "Calls run, except in the pods that are Red by themselves."
	case b.Status.FailingKeysTotal > 0:
		words = "Calls run, except those of the failing keys."
	default:
		words = "Every call runs."
	}
	return []passage{say(words)}
}

func (b Breaker) next() []passage {
	spec, err := b.Spec.Resolve()
	switch lock := b.lock(); {
	case err != nil:
		return []passage{say("Nothing changes until the spec is mended: " + sentence(err.Error()))}
	case b.Color() == v1alpha1.ColorUnknown:
		return []passage{say(b.nextUnknown()), say("To check the install:"), run(doctorCommand)}
	case lock != nil:
		return b.nextLocked(lock)
	case b.Color() == v1alpha1.ColorGreen:
		return []passage{say(tripRules(&spec.Config))}
	case b.shedding() != nil:
		return []passage{say("It keeps trying a few more calls, and is Green once all go well. If fewer calls turn out not to help, it stops shedding."),
			say("To let every call run meanwhile:"), run(b.command("lock") + " --color green --for 30m")}
	case b.limiting():
		return []passage{say("It is Green once every call is let in. If the dependency fails again, it turns Red."),
			say("To turn it Green now:"), run(b.command("reset"))}
	}
	words := "It stays Yellow until calls arrive to probe with. "
	if end := b.coolOffEnd(); b.Color() == v1alpha1.ColorRed && end.After(b.Now) {
		words = fmt.Sprintf("It turns Yellow in %s, at %s. ", span(end.Sub(b.Now)), instant(end))
	} else if b.Color() == v1alpha1.ColorRed && end.IsZero() {
		words = "It probes every few seconds or sooner, and shows Red while probes fail. "
	} else if b.Color() == v1alpha1.ColorRed {
		words = "It was due to turn Yellow at " + at(end, b.Now) + ". "
	}
	return []passage{say(words + recovery(&spec.Recovery)), say("To turn it Green now:"), run(b.command("reset"))}
}

func (b Breaker) nextUnknown() string {
	switch p := b.Problem(); {
	case p == nil:
		return "Pods share it once an operator has written its config to Redis."
	case p.Reason == v1alpha1.ReasonRedisUnavailable:
		return "The color returns when Redis answers the operator. Edits, locks and resets wait until then."
	}
	return "This will not mend itself. Edits, locks and resets wait until it is mended."
}

func (b Breaker) nextLocked(lock *v1alpha1.Lock) []passage {
	words := "The lock has no end, and stays until it is removed."
	if end := lockEnd(lock); end.After(b.Now) {
		words = fmt.Sprintf("The lock ends in %s, at %s.", span(end.Sub(b.Now)), instant(end))
	} else if !end.IsZero() {
		words = "The lock was due to end at " + at(end, b.Now) + "."
	}
	switch {
	case b.lockFollows():
		words += " Then spec.lock applies, unless it has ended."
	case b.tripped():
		words += " The breaker then needs good probes, or a reset, to turn Green."
	default:
		words += " The breaker is then Green."
	}
	if b.shownLockApplier() != "" {
		return []passage{say(words), say("To end it, take spec.lock out of the manifest.")}
	}
	return []passage{say(words), say("To end it now:"), run(b.command("unlock"))}
}

func tripRules(c *circuit.Config) string {
	if c.Automatic() {
		return "It is automatic. It turns Red if the dependency dies, hangs or fails four calls in five, and sheds a share of calls " +
			"under overload or a quota, for as long as that helps. It rides out brief or random failures."
	}
	var rules []string
	t, window := c.Trip, text.Duration(c.Span())
	if t.ConsecutiveFailures > 0 {
		rule := Count(t.ConsecutiveFailures, "failure") + " in a row"
		if c.Window > 0 {
			rule += " within " + window
		}
		rules = append(rules, rule)
	}
	if t.Failures > 0 {
		rules = append(rules, Count(t.Failures, "failure")+" in "+window)
	}
	if r := t.FailureRate; r.Percent > 0 {
		rules = append(rules, fmt.Sprintf("%d%% of at least %s in %s failing", r.Percent, Count(r.MinimumCalls, "call"), window))
	}
	if r := t.SlowCallRate; r.Percent > 0 {
		rules = append(rules, fmt.Sprintf("%d%% of at least %s in %s taking over %s",
			r.Percent, Count(r.MinimumCalls, "call"), window, text.Duration(r.SlowerThan)))
	}
	words := "It turns Red on " + strings.Join(rules, ", or on ") + "."
	if t.For > 0 {
		words += " The rule must hold for " + text.Duration(t.For) + "."
	}
	if c.MinimumNodes > 1 {
		words += fmt.Sprintf(" That takes %d failing nodes, or every node that makes calls.", c.MinimumNodes)
	}
	return words
}

func recovery(r *circuit.Recovery) string {
	if r.Automatic() {
		words := "After " + Count(r.Successes, "good probe") + " it lets calls back in, as fast as they go well"
		if r.RampUp > 0 {
			words += " and over at least " + text.Duration(r.RampUp)
		}
		return words + "."
	}
	again, then := "for "+text.Duration(r.CoolOff), "it is Green"
	if r.MaxCoolOff > r.CoolOff {
		again = "for twice the last cool-off, up to " + text.Duration(r.MaxCoolOff)
	}
	if r.RampUp > 0 {
		then = "it lets calls back in over " + text.Duration(r.RampUp)
	}
	return fmt.Sprintf("Yellow lets %s through at a time. After %s %s; after %s it is Red again, %s.",
		Count(r.ConcurrentProbes, "probe"), Count(r.Successes, "good probe"), then, Count(r.AllowedFailures+1, "bad one"), again)
}

func (b Breaker) clients() []passage {
	switch {
	case b.Status.Clients == nil:
		return nil
	case b.unused():
		return []passage{say(fmt.Sprintf(`None is attached, so this breaker protects nothing. A workload attaches by opening "%s" in namespace %s, %s.`,
			b.Name, b.Namespace, sameRedis))}
	}
	var workloads []string
	for _, w := range b.Status.Workloads {
		words := fmt.Sprintf("%d of %s/%s", w.Clients, w.Namespace, w.Name)
		if w.Rejecting > 0 {
			words += fmt.Sprintf(" (%d rejecting)", w.Rejecting)
		}
		workloads = append(workloads, words)
	}
	if total := int(b.Status.WorkloadsTotal); total > mostNamed {
		workloads = append(workloads[:min(len(workloads), mostNamed)], "and "+Count(total-mostNamed, "more workload"))
	}
	return []passage{say(strings.TrimSuffix(fmt.Sprintf("%d attached: %s", *b.Status.Clients, strings.Join(workloads, ", ")), ": ") + ".")}
}

const sameRedis = "with SIGNALBOX_REDIS_URL and SIGNALBOX_KEY_PREFIX set as the operator has them"

func (b Breaker) traffic() []passage {
	t := b.Status.Traffic
	switch {
	case t == nil:
		return nil
	case t.CallsPerSecond == 0:
		return []passage{say("There has been less than a call a second since " + at(t.Time.Time, b.Now) + ".")}
	}
	return []passage{say(fmt.Sprintf("There were about %d a second at %s, and %d%% of those that ran failed.", t.CallsPerSecond, at(t.Time.Time, b.Now), t.FailurePercent))}
}

func (b Breaker) clocks() []passage {
	if offset := b.RedisSkew(); offset != "" {
		return []passage{say("Redis's clock seems to be " + offset + ", as every node differs from it alike. " +
			"The times above, and the end of a lock, are off by that much. Check NTP on its host.")}
	}
	if len(b.Status.SkewedNodes) == 0 {
		return nil
	}
	return []passage{say("These differ from Redis's clock: " + b.skewedNodes(v1alpha1.MaxListedNodes) + ". Skew never changes a color. Check NTP there.")}
}
