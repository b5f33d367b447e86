package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

const (
	// forgottenAfter is when a lock with no end looks forgotten, as in the alert.
	forgottenAfter = 4 * time.Hour
	// missingFor is how long an Event about a missing resource is believed. It allows
	// for the operator's search, which is rare on a large Redis.
	missingFor = 3 * v1alpha1.NoResourceEvery
	// mostNamed is how many breakers or nodes one finding names.
	mostNamed = 5
)

// Install is all that doctor could see of a cluster.
type Install struct {
	Now time.Time
	// Server is the API server's address.
	Server string
	// Offset is how far this machine's clock is ahead of the API server's.
	Offset skew.Offset
	// NoCRD says that the resource is not served.
	NoCRD bool
	// Namespace is the one that was looked at, or "" for all.
	Namespace string
	Breakers  []Breaker
	// ListError is why there are no Breakers to look at.
	ListError error

	Deployments []appsv1.Deployment
	Pods        []corev1.Pod
	Leases      []coordinationv1.Lease
	// OperatorError is why Deployments or Leases may be incomplete.
	OperatorError error

	// NoResource is the Events of that reason, and EventsError why there are none to look at.
	NoResource  []corev1.Event
	EventsError error

	// Denied is the verbs that the user may not use on breakers.
	Denied []string
	// AccessError is why that is not known.
	AccessError error
}

// Level is how bad a finding is.
type Level string

// The levels. Only a Fault means that Signalbox is not doing its job.
const (
	OK      Level = "ok"
	Warning Level = "warn"
	Fault   Level = "FAIL"
)

// Finding is the result of one check.
type Finding struct {
	Level Level
	Check string
	// Text says what was found, and Fix what to do, perhaps with a Command.
	Text, Fix, Command string
}

// Findings is the results of all checks.
type Findings []Finding

// Diagnose runs every check that what was seen allows.
func (in *Install) Diagnose() Findings {
	var found Findings
	switch {
	case in.NoCRD:
		found = Findings{{Fault, "CRD", "The cluster at " + in.Server + " does not serve CircuitBreakers.",
			"Check that this is the cluster you meant, then install Signalbox (docs/install.md).", ""}}
	case in.ListError != nil:
		found = Findings{{Fault, "Breakers", "They cannot be listed, so none was checked: " + sentence(in.ListError.Error()),
			"Give -n with a namespace that you may read, or ask for the view role.", ""}}
	default:
		found = Findings{{OK, "CRD", fmt.Sprintf("%s is served at %s.", v1alpha1.GroupVersion, in.Server), "", ""}}
	}
	found = append(found, in.operator()...)
	if !in.NoCRD && in.ListError == nil {
		found = slices.Concat(found, in.reconciliation(), in.redis(), in.clients(), in.missing(), in.locks(), in.clocks(), in.culprits())
	}
	return slices.Concat(found, in.ownClock(), Findings{in.access()})
}

// Count returns how many findings have a level.
func (found Findings) Count(level Level) (n int) {
	for _, f := range found {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Render returns the findings and a verdict.
func (found Findings) Render(style Style) string {
	var out strings.Builder
	for _, f := range found {
		passages := []passage{say(f.Text)}
		if f.Fix != "" {
			passages = append(passages, say("Fix: "+f.Fix))
		}
		if f.Command != "" {
			passages = append(passages, run(f.Command))
		}
		t := map[Level]tint{OK: green, Warning: yellow, Fault: red}[f.Level]
		out.WriteString(style.block(fmt.Sprintf("%-4s  %s", f.Level, f.Check), t, len("FAIL  Operator  "), passages))
	}
	fmt.Fprintf(&out, "\n%s, %s.\n", Count(found.Count(Fault), "fault"), Count(found.Count(Warning), "warning"))
	return out.String()
}

func (in *Install) where(matches func(Breaker) bool) []Breaker {
	return slices.DeleteFunc(slices.Clone(in.Breakers), func(b Breaker) bool { return !matches(b) })
}

func (in *Install) scope() string {
	if in.Namespace == "" {
		return "all namespaces"
	}
	return "namespace " + in.Namespace
}

// named returns words such as "2 breakers (shop/cart, shop/payments)".
func named(breakers []Breaker) string {
	var names []string
	for _, b := range breakers[:min(len(breakers), mostNamed)] {
		names = append(names, b.Key())
	}
	return fmt.Sprintf("%s (%s)", Count(len(breakers), "breaker"), Some(names, len(breakers), mostNamed))
}

func (in *Install) reconciliation() Findings {
	if len(in.Breakers) == 0 {
		return Findings{{Warning, "Breakers", "Looked in " + in.scope() + " and found none, so Redis was not checked.",
			"Apply a CircuitBreaker, such as config/samples/payments.yaml.", ""}}
	}
	var found Findings
	const fix = "Get the operator running. If it is, its log says what stops it."
	if never := in.where(func(b Breaker) bool { return b.late() && !b.reconciled() }); len(never) > 0 {
		found = append(found, Finding{Fault, "Breakers", "Never reconciled: " + named(never) + ".", fix, in.logsCommand()})
	}
	if stale := in.where(func(b Breaker) bool { return b.late() && b.reconciled() }); len(stale) > 0 {
		found = append(found, Finding{Fault, "Breakers",
			fmt.Sprintf("Status is stale on %s. On the first, %s.", named(stale), stale[0].lag().what), fix, in.logsCommand()})
	}
	if fresh := in.where(func(b Breaker) bool { return b.Behind() && !b.late() }); len(fresh) > 0 {
		found = append(found, Finding{Warning, "Breakers", "Changed a moment ago, and waiting for the operator: " + named(fresh) + ".", "Run doctor again.", ""})
	}
	if len(found) == 0 {
		return Findings{{OK, "Breakers", fmt.Sprintf("Status is current in %s (%s).", in.scope(), tally(in.Breakers)), "", ""}}
	}
	return found
}

// redis reports what the operator says of Redis, which the plugin never contacts.
func (in *Install) redis() Findings {
	var found Findings
	for _, kind := range []struct{ reason, check, fix string }{
		{v1alpha1.ReasonRedisUnavailable, "Redis", "Check that Redis is up, and the operator's Redis URL, password and network policy. Until then each pod that cannot reach it trips alone."},
		{v1alpha1.ReasonPrefixTaken, "Redis", "Choose another prefix, or take this one over, as above. Until then the operator writes nothing."},
		{v1alpha1.ReasonUnreadableData, "Redis", "Upgrade the operator if a newer release wrote the data. Otherwise find what else writes under this key prefix."},
		{v1alpha1.ReasonFenced, "Operator", "Let the operator get its Lease, as the shipped Role does. Until then it writes nothing to Redis."},
		{v1alpha1.ReasonInvalidSpec, "Breakers", "Correct the spec, and upgrade the CRD, which should have refused it."},
	} {
		hit := in.where(func(b Breaker) bool { return b.Problem() != nil && b.Problem().Reason == kind.reason })
		if len(hit) > 0 {
			found = append(found, Finding{Fault, kind.check, fmt.Sprintf("%s on %s. %s", kind.reason, named(hit), sentence(hit[0].Problem().Message)), kind.fix, ""})
		}
	}
	if delayed := in.where(Breaker.delayed); len(delayed) > 0 {
		found = append(found, Finding{Warning, "Redis", "It refuses the operator's subscription to " + named(delayed) + ", so status is up to 30 s late.",
			"Allow the operator's user SUBSCRIBE and UNSUBSCRIBE on its channels (docs/redis.md).", ""})
	}
	if len(found) == 0 && slices.ContainsFunc(in.Breakers, Breaker.reconciled) {
		return Findings{{OK, "Redis", "It answered the operator when status was last written.", "", ""}}
	}
	return found
}

func (in *Install) clients() Findings {
	if unused := in.where(Breaker.unused); len(unused) > 0 {
		return Findings{{Warning, "Clients", "No workload is attached to " + named(unused) + ".",
			"Open the breaker by that name in that namespace, " + sameRedis + ".", ""}}
	}
	if known := in.where(func(b Breaker) bool { return b.Status.Clients != nil }); len(known) > 0 {
		return Findings{{OK, "Clients", "Workloads are attached to " + Count(len(known), "breaker") + ".", "", ""}}
	}
	return nil
}

func (in *Install) locks() Findings {
	locked := in.where(func(b Breaker) bool { return b.Status.Lock != nil })
	forgotten := in.where(func(b Breaker) bool {
		return b.Status.Lock != nil && b.Status.Lock.Until == "" && in.Now.Sub(b.lockedSince()) > forgottenAfter
	})
	var found Findings
	if ended := in.where(func(b Breaker) bool { return b.leftoverLock() && b.Ended(b.Spec.Lock) }); len(ended) > 0 {
		found = append(found, Finding{Warning, "Locks", "An earlier release of this plugin left an ended lock in the spec.lock of " + named(ended) + ".",
			"Remove it, or a lock from a manifest may inherit its end.", ended[0].command("unlock")})
	}
	for _, b := range forgotten[:min(len(forgotten), mostNamed)] {
		f := Finding{Warning, "Locks", fmt.Sprintf("%s has been %s for at least %s.", b.Key(), DescribeLock(b.Status.Lock), age(b.lockedSince(), in.Now)),
			"If it was forgotten, remove it. Give the next one --for.", b.command("unlock")}
		if applier := b.shownLockApplier(); applier != "" {
			f.Fix, f.Command = "If it was forgotten, take spec.lock out of the manifest that "+applier+" applies.", ""
		}
		found = append(found, f)
	}
	switch {
	case len(forgotten) > mostNamed:
		return append(found, Finding{Warning, "Locks", "The same goes for " + named(forgotten[mostNamed:]) + ".", "", ""})
	case len(found) > 0 || len(in.Breakers) == 0:
		return found
	case len(locked) > 0:
		return Findings{{OK, "Locks", "In force on " + named(locked) + "; none looks forgotten.", "", ""}}
	}
	return Findings{{OK, "Locks", "None is in force.", "", ""}}
}

// clocks names each node once, however many breakers list it.
func (in *Install) clocks() Findings {
	skewed := make(map[string]string)
	var redisSkew string
	for _, b := range in.Breakers {
		if offset := b.RedisSkew(); offset != "" {
			redisSkew = offset
			continue
		}
		for _, node := range b.Status.SkewedNodes {
			skewed[node.Name] = node.Name + " " + node.Offset
		}
	}
	var found Findings
	if redisSkew != "" {
		found = append(found, Finding{Warning, "Clocks", "Redis's clock seems to be " + redisSkew + ", so locks end at the wrong time.", "Check NTP on Redis's host.", ""})
	}
	if len(skewed) > 0 {
		found = append(found, Finding{Warning, "Clocks", "These differ from Redis's clock: " + Some(slices.Sorted(maps.Values(skewed)), len(skewed), mostNamed) + ".", "Check NTP on those nodes.", ""})
	}
	if len(found) == 0 && slices.ContainsFunc(in.Breakers, Breaker.inSync) {
		found = append(found, Finding{OK, "Clocks", "Every measured node agrees with Redis.", "", ""})
	}
	return found
}

// culprits has a finding for each kind of trouble on the callers' side. A failing
// dependency is no fault of the install.
func (in *Install) culprits() (found Findings) {
	for _, culprit := range []Culprit{SomeNodes, SomeWorkloads, SomePods, Noise} {
		var hit []Breaker
		var first Diagnosis
		names := make(map[string]bool)
		for _, b := range in.where(func(b Breaker) bool { return b.isolated() != nil }) {
			for _, d := range slices.DeleteFunc(b.Diagnoses(), func(d Diagnosis) bool { return d.Culprit != culprit }) {
				if hit = append(hit, b); len(hit) == 1 {
					first = d
				}
				for _, name := range d.Names {
					names[name] = true
				}
			}
		}
		if len(hit) == 0 {
			continue
		}
		words, all := "In "+named(hit)+": "+first.Text, Some(slices.Sorted(maps.Keys(names)), len(names), mostNamed)
		switch culprit {
		case SomeNodes:
			words = "Pods are Red by themselves on " + all + "."
		case SomeWorkloads:
			words = "Pods of " + all + " are Red by themselves, while other workloads succeed."
		}
		found = append(found, Finding{Warning, culprit.label(), words, first.Advice, hit[0].command("explain")})
	}
	return found
}

// missing names the workloads that open a breaker which has no resource.
func (in *Install) missing() (found Findings) {
	if in.EventsError != nil {
		return Findings{{OK, "Names", "Breakers with no resource were not looked for, as Events cannot be listed.", "", ""}}
	}
	events, said := slices.Clone(in.NoResource), make(map[string]bool)
	slices.SortFunc(events, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	for i := range events {
		e := &events[i]
		exists := func(b Breaker) bool {
			return b.Namespace == e.InvolvedObject.Namespace && b.Name == e.InvolvedObject.Name
		}
		if said[e.Message] || in.Now.Sub(e.LastTimestamp.Time) > missingFor || slices.ContainsFunc(in.Breakers, exists) {
			continue
		}
		if said[e.Message] = true; len(found) < mostNamed {
			found = append(found, Finding{Warning, "Names", fmt.Sprintf("%s, as of %s ago.", e.Message, age(e.LastTimestamp.Time, in.Now)),
				"Mend the name or POD_NAMESPACE, or create the resource. Until then each pod runs that breaker alone.", ""})
		}
	}
	if rest := len(said) - len(found); rest > 0 {
		found = append(found, Finding{Warning, "Names", fmt.Sprintf("There are %d more like that.", rest), "",
			"kubectl get events -A --field-selector reason=" + v1alpha1.ReasonNoResource})
	}
	return found
}

func (in *Install) ownClock() Findings {
	if (&skew.Judge{}).Update(in.Offset) != skew.Skewed {
		return nil
	}
	return Findings{{Warning, "Clocks", fmt.Sprintf("This machine's clock is %s from the API server's. Countdowns and --for go by the API server's.",
		skew.Format(in.Offset.Value.Round(time.Second))), "Check NTP on this machine.", ""}}
}

func (in *Install) access() Finding {
	switch {
	case in.AccessError != nil:
		return Finding{Warning, "Access", "Your permissions could not be checked: " + sentence(in.AccessError.Error()), "", ""}
	case len(in.Denied) == 0:
		return Finding{OK, "Access", "You may read, watch, lock and reset breakers in " + in.scope() + ".", "", ""}
	}
	words := fmt.Sprintf("You may not %s circuitbreakers in %s.", either(in.Denied), in.scope())
	if slices.Contains(in.Denied, "patch") {
		words += " Without patch, lock, unlock and reset are refused."
	}
	return Finding{Warning, "Access", words, "Ask for Kubernetes' edit role where your breakers are, before an incident needs it.", ""}
}
