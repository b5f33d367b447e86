package report

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// FieldManager is the name under which the plugin writes. Flux undoes the fields
// of any manager whose name starts with "kubectl".
const FieldManager = "signalbox-plugin"

// appliers names the managers that write from a manifest, whether or not they
// use server-side apply.
var appliers = map[string]string{
	"kustomize-controller":          "Flux",
	"helm-controller":               "Flux",
	"argocd-controller":             "Argo CD",
	"argocd-application-controller": "Argo CD",
	"helm":                          "Helm",
	"kubectl":                       "kubectl",
	"kubectl-client-side-apply":     "kubectl",
}

// LockApplier names the tool that applies a manifest with spec.lock in it, and
// so will put that lock back. It returns "" if there is none.
func (b Breaker) LockApplier() string { return applier(owners(&b.ObjectMeta, "spec", "lock")) }

// ResetApplier is LockApplier for the reset annotation.
func (b Breaker) ResetApplier() string {
	return applier(owners(&b.ObjectMeta, "metadata", "annotations", v1alpha1.ResetAnnotation))
}

// lockOwners returns the managers of the lock in status.
func (b Breaker) lockOwners() []metav1.ManagedFieldsEntry {
	if b.UnderEmergencyLock() {
		return owners(&b.ObjectMeta, "spec", "emergencyLock")
	}
	return owners(&b.ObjectMeta, "spec", "lock")
}

// shownLockApplier is LockApplier, unless the lock in status is the emergency one.
func (b Breaker) shownLockApplier() string {
	if b.UnderEmergencyLock() {
		return ""
	}
	return b.LockApplier()
}

// leftoverLock reports whether spec.lock is one that release 0.1.0 of the plugin
// set. A manifest's lock would mix with it, or conflict.
func (b Breaker) leftoverLock() bool {
	return slices.ContainsFunc(owners(&b.ObjectMeta, "spec", "lock"), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager
	})
}

// lockedSince returns a time by which the lock was in force. status.since alone
// would not do, as a Green lock on a Green breaker does not move it.
func (b Breaker) lockedSince() time.Time {
	since := timeOf(b.Status.Since)
	for _, owner := range b.lockOwners() {
		since = later(since, timeOf(owner.Time))
	}
	return since
}

func applier(entries []metav1.ManagedFieldsEntry) string {
	for _, entry := range entries {
		if name, known := appliers[entry.Manager]; known {
			return name
		}
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Manager != FieldManager {
			return entry.Manager
		}
	}
	return ""
}

// fieldTree is the form of metav1.FieldsV1.
type fieldTree map[string]fieldTree

// owners returns the managers of a field or of any part of it.
func owners(object *metav1.ObjectMeta, path ...string) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(object.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		if entry.FieldsV1 == nil || entry.Subresource != "" {
			return true
		}
		var tree fieldTree
		raw, err := entry.FieldsV1.MarshalJSON()
		if err != nil || json.Unmarshal(raw, &tree) != nil {
			return true
		}
		for _, name := range path {
			tree = tree["f:"+name]
		}
		return tree == nil
	})
}

// lastWrite returns when an object, or a subresource of it, was last written by
// the API server's clock.
func lastWrite(object *metav1.ObjectMeta, subresource string) time.Time {
	last := object.CreationTimestamp.Time
	for _, entry := range object.ManagedFields {
		if entry.Subresource == subresource {
			last = later(last, timeOf(entry.Time))
		}
	}
	return last
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
