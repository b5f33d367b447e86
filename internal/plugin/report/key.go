package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// ForKey returns words such as " for the key hooks.example.com".
func ForKey(key string) string { return " for the key " + v1alpha1.KeyInStatus(key) }

// KeyLocks returns a key's emergency lock and its entry in spec.perKey.locks, each if it has not ended.
func (b Breaker) KeyLocks(key string) (emergency, applied *v1alpha1.Lock) {
	current := func(locks []v1alpha1.KeyLock) *v1alpha1.Lock {
		if lock := v1alpha1.FindKeyLock(locks, key); !b.Ended(lock) {
			return lock
		}
		return nil
	}
	return current(b.Spec.EmergencyKeyLocks), current(b.Spec.PerKey.Locks)
}

// LockOver returns the lock that holds a key, which may be the breaker's, or nil.
func (b Breaker) LockOver(key string) *v1alpha1.Lock {
	emergency, applied := b.KeyLocks(key)
	return cmp.Or(b.lock(), emergency, applied)
}

// KeyLockApplier is LockApplier for spec.perKey.locks.
func (b Breaker) KeyLockApplier() string {
	return applier(owners(&b.ObjectMeta, "spec", "perKey", "locks"))
}

// lockedKeys returns the keys with a lock of their own that has not ended.
func (b Breaker) lockedKeys() (keys []string) {
	for _, l := range slices.Concat(b.Spec.PerKey.Locks, b.Spec.EmergencyKeyLocks) {
		if !b.Ended(&l.Lock) {
			keys = append(keys, text.UnquoteKey(l.Key))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// plainWord is what no shell takes for anything but text.
var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// PlainKeys returns the failing and locked keys that are safe to hand to a shell's completion.
func (b Breaker) PlainKeys() []string {
	keys := b.lockedKeys()
	for _, k := range b.Status.FailingKeys {
		keys = append(keys, k.Key)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return !plainWord.MatchString(key) })
}

// keyCommand returns a command line about a key, quoted for a POSIX shell.
func (b Breaker) keyCommand(verb, key string) string {
	word := text.QuoteKey(key)
	if !plainWord.MatchString(word) {
		word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return b.command(verb) + " --key=" + word
}

// keyEntry returns what status says of a key, or nil.
func (b Breaker) keyEntry(key string) *v1alpha1.FailingKey {
	name := v1alpha1.KeyInStatus(key)
	if i := slices.IndexFunc(b.Status.FailingKeys, func(k v1alpha1.FailingKey) bool { return k.Key == name }); i >= 0 {
		return &b.Status.FailingKeys[i]
	}
	if shown := b.Status.ShownKey; shown != nil && shown.Key == name {
		return shown
	}
	return nil
}

// KnowsKey reports whether the resource tells a key's color.
func (b Breaker) KnowsKey(key string) bool {
	return b.Color() != v1alpha1.ColorUnknown &&
		(b.LockOver(key) != nil || b.keyEntry(key) != nil || int(b.Status.FailingKeysTotal) == len(b.Status.FailingKeys))
}

// ExplainKey is Explain for one key.
func (b Breaker) ExplainKey(style Style, key, noLeader string) string {
	var why, next []passage
	var where string
	color, entry, lock := v1alpha1.ColorGreen, b.keyEntry(key), b.LockOver(key)
	spec, _ := b.Spec.Resolve() // if it is invalid, the color is Unknown
	switch {
	case b.Color() == v1alpha1.ColorUnknown:
		color, why, next = v1alpha1.ColorUnknown, b.why(), b.next()
	case !b.KnowsKey(key):
		color = v1alpha1.ColorUnknown
		why = []passage{say(fmt.Sprintf("It is not among the %d that status lists, of %d failing keys.", len(b.Status.FailingKeys), b.Status.FailingKeysTotal))}
	case b.lock() != nil:
		color, why = lock.Color, []passage{say("The whole breaker is " + DescribeLock(lock) + ", and that covers every key."), run(b.command("explain"))}
	case lock != nil:
		color, why = lock.Color, []passage{say(strings.TrimSuffix("It is "+DescribeLock(lock)+": "+lock.Reason, ": ") + ".")}
		if emergency, _ := b.KeyLocks(key); emergency == nil && b.KeyLockApplier() != "" {
			next = []passage{say("To end the lock, take it out of spec.perKey.locks in the manifest that " + b.KeyLockApplier() + " applies.")}
		} else {
			next = []passage{say("To end the lock now:"), run(b.keyCommand("unlock", key))}
		}
	case entry != nil && entry.Isolated:
		color, where = entry.Color, " in some pods"
		why = append([]passage{say(describeIsolated(entry))}, b.isolatedKeys()...)
		next = []passage{say("Each pod lets its calls back in as they succeed there."), say("To turn it Green now:"), run(b.keyCommand("reset", key))}
	case entry != nil && entry.Color != v1alpha1.ColorGreen:
		words := fmt.Sprintf("It tripped at %s by rule %s.", at(entry.Since.Time, b.Now), entry.Rule)
		if entry.LastError != "" {
			words += " The failure was: " + sentence(entry.LastError)
		}
		probes := "Its calls probe it, more rarely the longer it fails. "
		if !spec.Recovery.Automatic() {
			probes = ""
		}
		color, why = entry.Color, []passage{say(words)}
		next = []passage{say(probes + recovery(&spec.Recovery)), say("To turn it Green now:"), run(b.keyCommand("reset", key))}
	default:
		why = []passage{say("The fleet has not tripped it. A key that nobody calls looks the same, so check its spelling. A single pod's trip of it shows only while it rejects calls.")}
		if pods := b.isolatedKeys(); pods != nil {
			why = append(append(why, pods...), say("Each pod names only a few of those keys, so this may be another."))
		}
	}
	if b.observes() && lock == nil && color != v1alpha1.ColorUnknown {
		why = append(why, say("In Observe mode its calls run, whatever its color."))
	}
	return style.Line(b.Key(), "is "+string(color)+ForKey(key)+where+".") + "\n" +
		style.sections([]section{{"Stale", yellow, b.staleness(noLeader)}, {"Why", bold, why}, {"Next", bold, next}})
}

func describeIsolated(k *v1alpha1.FailingKey) string {
	switch {
	case k.Color == v1alpha1.ColorRed:
		return "They have tripped it by themselves, by rule " + k.Rule + "."
	case k.Rule == string(circuit.RampingUp):
		return "They are letting its calls back in, a growing share at a time."
	}
	return "They shed some of its calls, as " + k.Rule + "."
}

// isolatedKeys says which workloads reject calls of keys by themselves, if any do.
func (b Breaker) isolatedKeys() []passage {
	if c := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionKeysFailing); c != nil && c.Reason == v1alpha1.ReasonKeysFailingInPods {
		return []passage{say(sentence(c.Message))}
	}
	return nil
}

// keys sums up the breaker's keys.
func (b Breaker) keys() (out []passage) {
	if total := b.Status.FailingKeysTotal; total > 0 {
		var names []string
		for _, k := range b.Status.FailingKeys {
			names = append(names, k.Key)
		}
		out = append(out, say(fmt.Sprintf("%s failing: %s.", Count(total, "key"), Some(names, int(total), mostNamed))))
		out = append(out, b.isolatedKeys()...)
	}
	if locked := b.lockedKeys(); len(locked) > 0 {
		for i, key := range locked {
			locked[i] = v1alpha1.KeyInStatus(key)
		}
		out = append(out, say(fmt.Sprintf("%s locked: %s.", Count(len(locked), "key"), Some(locked, len(locked), mostNamed))))
	}
	if len(out) == 0 {
		return nil
	}
	return append(out, run(b.command("explain")+" --key KEY"))
}
