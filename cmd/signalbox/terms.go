package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/controllers"
)

// serveTerms runs the controllers until ctx ends. When they stop, as they do on
// losing the Lease or the API server, it starts them afresh. Exiting instead
// would leave the operator in the kubelet's back-off long after the outage.
func serveTerms(ctx context.Context, config *rest.Config, s *settings) error {
	for logged := ""; ; {
		began := time.Now()
		err := serveTerm(ctx, config, s)
		if err != nil && ctx.Err() == nil && (err.Error() != logged || time.Since(began) > time.Minute) {
			logged = err.Error()
			ctrl.Log.Error(err, "the controllers have stopped; will keep trying to start them")
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
	}
}

// serveTerm waits for the Lease, if there is an election, and leads until it is lost.
func serveTerm(ctx context.Context, config *rest.Config, s *settings) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	lease, err := newLease(config, s.namespace)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Field: fields.OneTermEqualSelector("metadata.name", controllers.CredentialsSecret)},
			},
		},
		Metrics: metricsserver.Options{BindAddress: "0"},

		LeaderElection: s.elect, LeaderElectionID: leaseName, LeaderElectionResourceLockInterface: lease.lock(), LeaderElectionReleaseOnCancel: true,
		LeaseDuration: new(leaseDuration), RenewDeadline: new(renewDeadline), RetryPeriod: new(time.Second),
	})
	if err != nil {
		return err
	}
	options := s.operator
	if options.CheckLease = lease.check; !s.elect {
		options.CheckLease = func(context.Context) error { return nil } // it is the only operator
	}
	if err := controllers.Setup(ctx, mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
