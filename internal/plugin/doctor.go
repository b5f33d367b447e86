package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

func (a *app) doctorCommand() *cobra.Command {
	var (
		operatorNamespace string
		allNamespaces     bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what is missing or wrong in this install, and the fix",
		Long: `Say what is missing or wrong in this install, and the fix. It changes nothing.
It looks at the breakers of all namespaces, or of one if -n is given or you may read no more.
The exit code is 1 on a fault, and 0 if there are only warnings.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf(`doctor takes no names; for one breaker run "kubectl signalbox explain %s"`, args[0])
			}
			namespace := *a.kube.Namespace
			if allNamespaces {
				namespace = ""
			}
			return a.doctor(cmd.Context(), namespace, operatorNamespace)
		},
	}
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Look in every namespace, as is the default without -n")
	cmd.Flags().StringVar(&operatorNamespace, "operator-namespace", "", "Where the operator is; by default any namespace, or "+operatorHome+" if you may not search them all")
	completeFlag(cmd, "operator-namespace", a.completeNamespaces)
	return cmd
}

func (a *app) doctor(ctx context.Context, namespace, operatorNamespace string) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	in := &report.Install{Server: c.server, Namespace: namespace}
	in.Breakers, err = c.list(ctx, namespace, "")
	if apierrors.IsForbidden(err) && namespace == "" {
		in.Namespace = c.namespace
		in.Breakers, err = c.list(ctx, in.Namespace, "")
	}
	if slices.ContainsFunc(in.Breakers, report.Breaker.Behind) {
		// A change made this instant is no fault, so the operator gets a moment.
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		in.Breakers, err = c.list(ctx, in.Namespace, "")
	}
	switch {
	case errors.Is(err, errNoCRD):
		in.NoCRD = true
	case apierrors.IsForbidden(err):
		in.ListError = err
	case err != nil:
		return err
	}
	in.Denied, in.AccessError = c.deniedVerbs(ctx, in.Namespace)
	c.findOperator(ctx, operatorNamespace, in)
	in.NoResource, in.EventsError = c.noResourceEvents(ctx, in.Namespace)
	if err := ctx.Err(); err != nil {
		return err
	}
	in.Now, in.Offset = c.clock.now(), c.clock.offset()

	findings := in.Diagnose()
	a.out.print(findings.Render(a.out.style()))
	if findings.Count(report.Fault) > 0 {
		return errReported
	}
	return nil
}

func (c *cluster) findOperator(ctx context.Context, namespace string, in *report.Install) {
	labelled := metav1.ListOptions{LabelSelector: report.OperatorLabels}
	var deploymentsErr, leasesErr error
	in.Deployments, deploymentsErr = inOperatorNamespace(namespace, func(namespace string) ([]appsv1.Deployment, error) {
		list, err := c.apps.Deployments(namespace).List(ctx, labelled)
		return list.Items, err
	})
	if len(in.Deployments) > 0 {
		// Pods only add detail to what a Deployment says.
		in.Pods, _ = inOperatorNamespace(namespace, func(namespace string) ([]corev1.Pod, error) {
			list, err := c.core.Pods(namespace).List(ctx, labelled)
			return list.Items, err
		})
	}
	in.Leases, leasesErr = c.leases(ctx, namespace)
	in.OperatorError = cmp.Or(deploymentsErr, leasesErr)
}

func (c *cluster) noResourceEvents(ctx context.Context, namespace string) ([]corev1.Event, error) {
	list, err := c.core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=signalbox,reason=" + v1alpha1.ReasonNoResource})
	return list.Items, err
}

// deniedVerbs returns those of the plugin's requests that the user may not make.
func (c *cluster) deniedVerbs(ctx context.Context, namespace string) (denied []string, err error) {
	for _, verb := range []string{"get", "list", "watch", "patch"} {
		review, err := c.authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: resource,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}
