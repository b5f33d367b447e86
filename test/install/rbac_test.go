package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

func (s *site) testPermissions(t *testing.T) {
	s.install(t, chart)
	s.Kubectl(t, "create", "rolebinding", "viewer", "--clusterrole=signalbox-view", "--user=viewer")
	s.Kubectl(t, "create", "rolebinding", "editor", "--clusterrole=signalbox-edit", "--user=editor")

	const operator = "system:serviceaccount:" + namespace + ":signalbox"
	for _, c := range []struct {
		user, verb, group, resource, namespace, name string
		allowed                                      bool
	}{
		{operator, "patch", "signalbox.dev", "circuitbreakers/status", "default", "", true},
		{operator, "update", "coordination.k8s.io", "leases", namespace, "signalbox", true},
		{"viewer", "watch", "signalbox.dev", "circuitbreakers", "default", "", true},
		{"editor", "patch", "signalbox.dev", "circuitbreakers", "default", "", true},

		{operator, "patch", "signalbox.dev", "circuitbreakers", "default", "", false},
		{operator, "update", "signalbox.dev", "circuitbreakers", "default", "", false},
		{operator, "get", "", "secrets", namespace, "other", false},
		{operator, "get", "", "secrets", "default", "signalbox-redis", false},
		{operator, "list", "", "secrets", "", "", false},
		{operator, "watch", "", "secrets", "default", "", false},
		{operator, "create", "", "secrets", "default", "", false},
		{operator, "delete", "", "secrets", "default", "signalbox-credentials", false},
		{operator, "create", "", "serviceaccounts/token", "default", "default", false},
		{operator, "list", "", "pods", "default", "", false},
		{operator, "update", "coordination.k8s.io", "leases", namespace, "other", false},
		{operator, "create", "coordination.k8s.io", "leases", "kube-system", "", false},
		{"viewer", "patch", "signalbox.dev", "circuitbreakers", "default", "", false},
		{"editor", "patch", "signalbox.dev", "circuitbreakers/status", "default", "", false},
	} {
		resource, subresource, _ := strings.Cut(c.resource, "/")
		// The authorizer learns of new bindings a moment late, so what is allowed comes first.
		lab.Eventually(t, func() error {
			review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: c.user,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: c.verb, Group: c.group, Resource: resource, Subresource: subresource, Namespace: c.namespace, Name: c.name,
				},
			}}
			err := s.Client.Create(t.Context(), &review)
			return errors.Join(err, lab.Equal(fmt.Sprint("the answer to ", c), review.Status.Allowed, c.allowed))
		})
	}

	s.Kubectl(t, "create", "namespace", "guarded")
	s.Kubectl(t, "create", "namespace", "taken")
	s.Kubectl(t, "create", "secret", "generic", "signalbox-credentials", "--namespace", "taken")
	for _, c := range []struct{ namespace, name, metadata, rest, refusal string }{
		{"guarded", "signalbox-credentials", "annotations: {kubernetes.io/service-account.name: default}", "type: kubernetes.io/service-account-token", "only Opaque"},
		{"guarded", "signalbox-credentials", "annotations: {copy-from: kube-system/other}", "", "may not annotate"},
		{"guarded", "signalbox-credentials", "", "stringData: {LD_PRELOAD: x}", "only the library's variables"},
		{"guarded", "other", "", "", "cannot patch"},
		{"taken", "signalbox-credentials", "labels: {app.kubernetes.io/managed-by: signalbox}", "", "that it did not create"},
		{"guarded", "signalbox-credentials", "", "stringData: {SIGNALBOX_KEY_PREFIX: x}", ""},
	} {
		manifest := fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s, %s}\n%s", c.namespace, c.name, c.metadata, c.rest)
		lab.Eventually(t, func() error { // a policy, too, takes a moment
			output, err := s.TryKubectl(manifest, "apply", "--server-side", "--dry-run=server", "--as", operator, "-f", "-")
			return lab.Equal(fmt.Sprintf("the answer to %v, %q, being right", c, output), (err == nil) == (c.refusal == "") && strings.Contains(output, c.refusal), true)
		})
	}

	// No controller manager runs to merge roles, so ask what it would select.
	for _, c := range []struct {
		builtIn, ours string
		merged        bool
	}{{"view", "signalbox-view", true}, {"edit", "signalbox-edit", true}, {"admin", "signalbox-edit", true}, {"view", "signalbox-edit", false}} {
		var builtIn, ours rbacv1.ClusterRole
		s.get(t, "", c.builtIn, &builtIn)
		s.get(t, "", c.ours, &ours)
		merged := slices.ContainsFunc(builtIn.AggregationRule.ClusterRoleSelectors, func(selector metav1.LabelSelector) bool {
			return labels.SelectorFromSet(selector.MatchLabels).Matches(labels.Set(ours.Labels))
		})
		lab.Must(t, lab.Equal(c.ours+" being merged into "+c.builtIn, merged, c.merged))
	}
}
