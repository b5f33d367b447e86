// Command signalbox is the operator.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/controllers"
	"github.com/signalbox-dev/signalbox/internal/version"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// The metrics endpoint checks who is asking.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// Leader election, in the operator's own namespace.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=create,namespace=signalbox-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=signalbox,verbs=get;update,namespace=signalbox-system

type settings struct {
	redis    store.Endpoint
	operator controllers.Options
	manager  ctrl.Options
	logLevel slog.Level
	version  bool
}

// parseFlags reads the command line. The environment is read afterwards and not
// as the flags' defaults, which --help would print, password and all.
func parseFlags() settings {
	var s settings
	flag.StringVar(&s.redis.URL, "redis-url", "", "Redis to use, such as redis://host:6379 ($"+store.EnvURL+")")
	flag.StringVar(&s.redis.PasswordFile, "redis-password-file", "", "file that holds the Redis password ($"+store.EnvPasswordFile+")")
	flag.StringVar(&s.redis.CAFile, "redis-ca-file", "", "PEM file of the CAs to trust for rediss:// ($"+store.EnvCAFile+")")
	flag.StringVar(&s.operator.KeyPrefix, "key-prefix", "", "prefix of every Redis key, by default "+store.DefaultPrefix+" ($"+store.EnvKeyPrefix+")")
	flag.StringVar(&s.operator.TakeOverFrom, "take-over-prefix-from", "", "identity of another cluster whose key prefix this one takes over")
	m := &s.manager
	flag.BoolVar(&m.LeaderElection, "leader-elect", false, "elect one leader among several replicas")
	flag.StringVar(&m.LeaderElectionNamespace, "leader-election-namespace", "", "namespace of the leader's Lease, by default signalbox-system ($POD_NAMESPACE)")
	flag.StringVar(&m.Metrics.BindAddress, "metrics-bind-address", ":8443", "address of the metrics endpoint; 0 turns it off")
	flag.BoolVar(&m.Metrics.SecureServing, "metrics-secure", true, "serve metrics over HTTPS, to callers that Kubernetes authorizes")
	flag.StringVar(&m.Metrics.CertDir, "metrics-cert-dir", "", "directory with tls.crt and tls.key for metrics; by default a self-signed certificate")
	flag.StringVar(&m.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flag.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
	flag.BoolVar(&s.version, "version", false, "print the version and exit")
	flag.Parse()

	env := store.EndpointFromEnv()
	s.redis = store.Endpoint{
		URL: cmp.Or(s.redis.URL, env.URL), Password: env.Password,
		PasswordFile: cmp.Or(s.redis.PasswordFile, env.PasswordFile), CAFile: cmp.Or(s.redis.CAFile, env.CAFile),
	}
	s.operator.KeyPrefix = cmp.Or(s.operator.KeyPrefix, os.Getenv(store.EnvKeyPrefix))
	m.LeaderElectionNamespace = cmp.Or(m.LeaderElectionNamespace, os.Getenv("POD_NAMESPACE"), "signalbox-system")
	return s
}

func main() {
	s := parseFlags()
	if s.version {
		fmt.Println("signalbox", version.Version)
		return
	}
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: s.logLevel}))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	redis.SetLogger(redisLog{log.WithName("go-redis").V(1)})
	if err := run(ctrl.SetupSignalHandler(), &s); err != nil {
		log.Error(err, "signalbox stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, s *settings) error {
	if flag.NArg() > 0 {
		return errors.New("signalbox takes only flags; see --help")
	}
	if s.redis.URL == "" {
		return errors.New("no Redis is set: give --redis-url or " + store.EnvURL)
	}
	rdb, err := s.redis.Connect()
	if err != nil {
		return err
	}
	defer func() { _ = rdb.Close() }() // the process is ending
	s.operator.Redis = rdb

	mgr, err := newManager(s.manager)
	if err != nil {
		return err
	}
	if err := controllers.Setup(ctx, mgr, s.operator); err != nil {
		return err
	}
	ctrl.Log.Info("starting signalbox", "version", version.Version)
	return mgr.Start(ctx)
}

func newManager(o ctrl.Options) (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the Kubernetes API: %w", err)
	}
	o.Scheme = runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(o.Scheme), v1alpha1.AddToScheme(o.Scheme)); err != nil {
		return nil, err
	}
	o.LeaderElectionID, o.LeaderElectionReleaseOnCancel = "signalbox", true
	// Half the usual times, so that status is back within 15 s of a leader's death.
	// Losing the Lease by mistake costs only a restart.
	o.LeaseDuration, o.RenewDeadline, o.RetryPeriod = new(8*time.Second), new(6*time.Second), new(time.Second)
	o.Cache.DefaultTransform = cache.TransformStripManagedFields()
	o.Metrics = secured(o.Metrics)
	mgr, err := ctrl.NewManager(config, o)
	if err != nil {
		return nil, err
	}
	// Neither probe asks Redis: a restart cannot mend it, and status must go on
	// saying that it is down.
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}

func secured(o metricsserver.Options) metricsserver.Options {
	if o.SecureServing {
		o.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return o
}

// redisLog takes go-redis's own lines, which repeat what the operator logs once.
type redisLog struct{ logr.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.Info(fmt.Sprintf(format, args...))
}
