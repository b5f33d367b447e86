package plugin

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

// writer makes the plugin's writes. Each names only its own fields, so that a
// manifest that leaves them out can be applied without undoing them, and carries
// the UID, so that it cannot land on a new breaker of the same name.
type writer struct {
	cluster *cluster
	dryRun  bool
}

type patch[S specPatch | keyLocksPatch] struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     S                 `json:"spec,omitempty"`
}

// specPatch removes the locks that it names: in a merge patch, a null does.
type specPatch map[string]*v1alpha1.Lock

// setLock replaces the whole emergency lock, so that a new one does not inherit an
// old one's end. As an apply it also drops a spec.lock that only the plugin owns,
// which is where release 0.1.0 put its locks.
func (w writer) setLock(ctx context.Context, b report.Breaker, lock v1alpha1.Lock) (*v1alpha1.CircuitBreaker, error) {
	body, err := json.Marshal(v1alpha1.CircuitBreaker{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CircuitBreaker"},
		ObjectMeta: metav1.ObjectMeta{Name: b.Name, UID: b.UID},
		Spec:       v1alpha1.CircuitBreakerSpec{EmergencyLock: &lock},
	})
	if err != nil {
		return nil, err
	}
	options := w.options()
	options.Force = new(true)
	return w.cluster.breakers(b.Namespace).Patch(ctx, b.Name, types.ApplyPatchType, body, options)
}

func (w writer) removeLock(ctx context.Context, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	locks := specPatch{"emergencyLock": nil}
	if !b.HidesAppliedLock() {
		locks["lock"] = nil
	}
	return merge(ctx, w, b, patch[specPatch]{Spec: locks})
}

func (w writer) annotate(ctx context.Context, b report.Breaker, name, value string) (*v1alpha1.CircuitBreaker, error) {
	return merge(ctx, w, b, patch[specPatch]{Metadata: metav1.ObjectMeta{Annotations: map[string]string{name: value}}})
}

func merge[S specPatch | keyLocksPatch](ctx context.Context, w writer, b report.Breaker, p patch[S]) (*v1alpha1.CircuitBreaker, error) {
	p.Metadata.UID = b.UID
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	return w.cluster.breakers(b.Namespace).Patch(ctx, b.Name, types.MergePatchType, body, w.options())
}

func (w writer) options() metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: report.FieldManager}
	if w.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}
