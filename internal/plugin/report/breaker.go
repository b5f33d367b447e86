// Package report puts a CircuitBreaker's status into words, tables and findings.
// It never works out a color: it says what status says, and when status is too
// old to be believed. It does no I/O and reads no clock.
//
// The package imports the Kubernetes API types, circuit for a spec's defaults,
// text and skew.
package report

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// grace is how late the operator may be before that is worth a word. It covers
// stamps cut to the second, and clocks that are apart by the default tolerance.
const grace = 7 * time.Second

// Breaker is a resource as it stands at one moment.
type Breaker struct {
	*v1alpha1.CircuitBreaker
	// Now is the API server's time.
	Now time.Time
}

// Key returns namespace/name.
func (b Breaker) Key() string { return b.Namespace + "/" + b.Name }

// Color returns status.color, or Unknown if there is none yet.
func (b Breaker) Color() v1alpha1.Color { return cmp.Or(b.Status.Color, v1alpha1.ColorUnknown) }

// Problem returns the condition that says why the color is Unknown, or nil.
func (b Breaker) Problem() *metav1.Condition {
	if b.Status.Color != v1alpha1.ColorUnknown {
		return nil
	}
	return meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionTripped)
}

// RedisSkew returns how far Redis's clock seems to be from every node's, or "".
func (b Breaker) RedisSkew() string {
	c := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionClockSkewed)
	if c == nil || c.Reason != v1alpha1.ReasonRedisClockSkewed || len(b.Status.SkewedNodes) == 0 {
		return ""
	}
	offset, err := time.ParseDuration(b.Status.SkewedNodes[0].Offset)
	switch {
	case err != nil:
		return ""
	case offset > 0:
		return span(offset) + " behind"
	}
	return span(-offset) + " ahead"
}

func (b Breaker) reconciled() bool { return b.Status.Color != "" }

func (b Breaker) tripped() bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionTripped)
}

// shedding returns the condition that says why calls are shed, or nil.
func (b Breaker) shedding() *metav1.Condition {
	if c := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionShedding); c != nil && c.Status == metav1.ConditionTrue {
		return c
	}
	return nil
}

// limiting reports whether a share of calls runs, as in a ramp or under shedding.
func (b Breaker) limiting() bool {
	return b.Color() == v1alpha1.ColorYellow && !b.tripped() && b.Status.AdmittedPercent != nil
}

func (b Breaker) inSync() bool {
	return meta.IsStatusConditionFalse(b.Status.Conditions, v1alpha1.ConditionClockSkewed)
}

func (b Breaker) delayed() bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionDelayed)
}

func (b Breaker) unused() bool { return b.Status.Clients != nil && *b.Status.Clients == 0 }

func (b Breaker) observes() bool { return b.Spec.Mode == v1alpha1.ModeObserve }

// lock returns the lock in force. While the color is Unknown, status.lock is
// only the last one that was.
func (b Breaker) lock() *v1alpha1.Lock {
	if b.Color() == v1alpha1.ColorUnknown {
		return nil
	}
	return b.Status.Lock
}

// lockEnd returns when a lock ends, or the zero time if it does not.
func lockEnd(lock *v1alpha1.Lock) time.Time {
	if lock == nil {
		return time.Time{}
	}
	end, _ := v1alpha1.ParseTime(lock.Until) // the CRD admits no other form
	return end
}

// Ended reports whether a lock's end has passed.
func (b Breaker) Ended(lock *v1alpha1.Lock) bool {
	end := lockEnd(lock)
	return !end.IsZero() && !end.After(b.Now)
}

// UnderEmergencyLock reports whether the lock in status is spec.emergencyLock.
// Reasons are not compared, as status holds a cleaned one.
func (b Breaker) UnderEmergencyLock() bool {
	shown, emergency := b.Status.Lock, b.Spec.EmergencyLock
	return shown != nil && emergency != nil && shown.Color == emergency.Color && shown.Until == emergency.Until
}

// HidesAppliedLock reports whether an emergency lock lies on top of a manifest's.
func (b Breaker) HidesAppliedLock() bool {
	return b.Spec.EmergencyLock != nil && !b.Ended(b.Spec.EmergencyLock) && b.LockApplier() != ""
}

// coolOffEnd returns when the Red on show turns Yellow, or the zero time if
// status does not say.
func (b Breaker) coolOffEnd() time.Time {
	if b.Color() != v1alpha1.ColorRed || b.lock() != nil {
		return time.Time{}
	}
	if end := timeOf(b.Status.RecoveryScheduledAfter); end.After(b.Now) || !b.probesQuickly() {
		return end
	}
	return time.Time{}
}

// probesQuickly reports whether probes come too often for status to follow each.
func (b Breaker) probesQuickly() bool {
	spec, err := b.Spec.Resolve()
	return err == nil && spec.Recovery.CoolOff < v1alpha1.QuickCoolOff
}

// lag is something that the operator should have written to status and has not.
type lag struct {
	what string
	// since is when it became due.
	since time.Time
	// asked is set if it is a person's change. Such a change may be newer than
	// since, as the removal of a field leaves no stamp.
	asked bool
}

// lag returns what status is behind on, or nil.
func (b Breaker) lag() *lag {
	edited := lastWrite(&b.ObjectMeta, "")
	reset, keyReset := b.Annotations[v1alpha1.ResetAnnotation], b.Annotations[v1alpha1.ResetKeyAnnotation]
	// A deadline is by Redis's clock, and proves nothing if that is known to be off.
	passed := func(t time.Time) bool { return !t.IsZero() && b.Now.Sub(t) > grace && b.RedisSkew() == "" }
	switch {
	case !b.reconciled():
		return &lag{"never reconciled", b.CreationTimestamp.Time, false}
	case b.Status.ObservedGeneration < b.Generation:
		return &lag{"an edit is not applied yet", edited, true}
	case b.Problem() != nil:
		return nil
	case reset != "" && reset != b.Status.LastHandledReset, keyReset != "" && keyReset != b.Status.LastHandledKeyReset:
		return &lag{"a reset is not carried out yet", edited, true}
	case passed(lockEnd(b.lock())):
		return &lag{"the lock should have ended", lockEnd(b.lock()), false}
	case passed(b.coolOffEnd()):
		return &lag{"the cool-off should have ended", b.coolOffEnd(), false}
	}
	return nil
}

// Behind reports whether the operator has something to write to status.
func (b Breaker) Behind() bool { return b.lag() != nil }

// late reports whether status has been behind for longer than a running
// operator would leave it.
func (b Breaker) late() bool {
	l := b.lag()
	return l != nil && b.Now.Sub(l.since) > grace
}

// command returns a command line about this breaker.
func (b Breaker) command(verb string) string {
	return fmt.Sprintf("kubectl signalbox %s %s -n %s", verb, b.Name, b.Namespace)
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
