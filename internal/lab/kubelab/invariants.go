package kubelab

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// Condition returns a condition's status, or "" if it is absent.
func Condition(cb *v1alpha1.CircuitBreaker, kind string) metav1.ConditionStatus {
	if c := meta.FindStatusCondition(cb.Status.Conditions, kind); c != nil {
		return c.Status
	}
	return ""
}

// CheckStatus returns an error if a status contradicts itself. Await calls it on
// every status that it sees.
func CheckStatus(cb *v1alpha1.CircuitBreaker) error {
	s := &cb.Status
	if s.ObservedGeneration == -1 {
		return nil
	}
	is := func(kind string) bool { return Condition(cb, kind) == metav1.ConditionTrue }
	unknown, tripped := s.Color == v1alpha1.ColorUnknown, is(v1alpha1.ConditionTripped)
	admitted := ptr.Deref(s.AdmittedPercent, -1)
	ongoing := len(s.Incidents) > 0 && s.Incidents[0].End == nil
	isolation := ptr.Deref(meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionNodesIsolated), metav1.Condition{}).Reason
	var errs []error
	for rule, holds := range map[string]bool{
		"Ready is True exactly when neither Stalled nor Reconciling is": is(v1alpha1.ConditionReady) != (is(v1alpha1.ConditionStalled) || is(v1alpha1.ConditionReconciling)),
		"Tripped is Unknown exactly when the color is":                  unknown == (Condition(cb, v1alpha1.ConditionTripped) == metav1.ConditionUnknown),
		"clients is absent exactly when the color is Unknown":           unknown == (s.Clients == nil),
		"the color is the lock's":                                       unknown || s.Lock == nil || s.Lock.Color == s.Color,
		"without a lock, Tripped means not Green":                       unknown || s.Lock != nil || !tripped || s.Color != v1alpha1.ColorGreen,
		"without a lock, Red means Tripped":                             s.Lock != nil || tripped || s.Color != v1alpha1.ColorRed,
		"admittedPercent is absent exactly when the color is Unknown":   unknown == (s.AdmittedPercent == nil),
		"Green admits every call":                                       s.Color != v1alpha1.ColorGreen || admitted == 100,
		"Red admits none":                                               s.Color != v1alpha1.ColorRed || admitted == 0,
		"Shedding means Yellow":                                         !is(v1alpha1.ConditionShedding) || s.Color == v1alpha1.ColorYellow,
		"a tripped breaker has a deadline, and no other does":           unknown || tripped == (s.RecoveryScheduledAfter != nil),
		"nodes and workloads are blamed only while pods are isolated":   is(v1alpha1.ConditionNodesIsolated) || len(s.IsolatedNodes)+len(s.IsolatedWorkloads) == 0,
		"NodesFailingAlone means that nodes are listed":                 (isolation == v1alpha1.ReasonNodesFailingAlone) == (len(s.IsolatedNodes) > 0),
		"an incident goes on exactly while there is trouble or a lock":  unknown || ongoing == (s.Color != v1alpha1.ColorGreen || s.Lock != nil || is(v1alpha1.ConditionNodesIsolated)),
		"only the newest incident goes on":                              len(s.Incidents) == 0 || !slices.ContainsFunc(s.Incidents[1:], func(i v1alpha1.Incident) bool { return i.End == nil }),
		"ClockSkewed means that nodes are listed":                       is(v1alpha1.ConditionClockSkewed) == (len(s.SkewedNodes) > 0),
		"isolated nodes are sorted":                                     slices.IsSorted(s.IsolatedNodes),
		"there is a color, and a time that it began":                    s.Color != "" && s.Since != nil,
		"every condition is of the observed generation":                 !slices.ContainsFunc(s.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != s.ObservedGeneration }),
	} {
		if !holds {
			errs = append(errs, fmt.Errorf("status breaks the rule that %s: %+v", rule, *s))
		}
	}
	return errors.Join(errs...)
}
