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
	"strings"

	"github.com/go-logr/logr"
	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/signalbox-dev/signalbox/controllers"
	"github.com/signalbox-dev/signalbox/internal/version"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// The metrics endpoint checks who is asking.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// Leader election, in the operator's own namespace.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=create,namespace=signalbox-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=signalbox,verbs=get;update,namespace=signalbox-system

type settings struct {
	redis          store.Endpoint
	operator       controllers.Options
	manageUsers    bool
	passwordSecret string
	keyPrefix      string
	metrics        metricsserver.Options
	healthAddress  string
	elect          bool
	// namespace is the operator's own.
	namespace string
	logLevel  slog.Level
	version   bool
}

// parseFlags reads the command line. The environment is read afterwards and not
// as the flags' defaults, which --help would print, password and all.
func parseFlags() settings {
	var s settings
	flag.StringVar(&s.redis.URL, "redis-url", "", "Redis to use, such as redis://host:6379 ($"+store.EnvURL+")")
	flag.StringVar(&s.redis.PasswordFile, "redis-password-file", "", "file that holds the Redis password ($"+store.EnvPasswordFile+")")
	flag.StringVar(&s.redis.CAFile, "redis-ca-file", "", "PEM file of the CAs to trust for rediss:// ($"+store.EnvCAFile+")")
	flag.StringVar(&s.redis.CertFile, "redis-cert-file", "", "PEM file of a client certificate for rediss:// ($"+store.EnvCertFile+")")
	flag.StringVar(&s.redis.KeyFile, "redis-key-file", "", "PEM file of that certificate's key ($"+store.EnvKeyFile+")")
	flag.StringVar(&s.keyPrefix, "key-prefix", "", "prefix of every Redis key, by default "+store.DefaultPrefix+" ($"+store.EnvKeyPrefix+")")
	flag.StringVar(&s.operator.TakeOverFrom, "take-over-prefix-from", "", "identity of another cluster whose key prefix this one takes over")
	flag.BoolVar(&s.manageUsers, "manage-users", false, "give each namespace a Redis user, and the Secret "+controllers.CredentialsSecret)
	flag.StringVar(&s.passwordSecret, "generate-redis-password", "", "SECRET/KEY in the operator's namespace to read the password from, and to create if it is missing")
	flag.BoolVar(&s.elect, "leader-elect", false, "elect one leader among several replicas")
	flag.StringVar(&s.namespace, "leader-election-namespace", "", "namespace of the leader's Lease, by default signalbox-system ($POD_NAMESPACE)")
	flag.StringVar(&s.metrics.BindAddress, "metrics-bind-address", ":8443", "address of the metrics endpoint; 0 turns it off")
	flag.BoolVar(&s.metrics.SecureServing, "metrics-secure", true, "serve metrics over HTTPS, to callers that Kubernetes authorizes")
	flag.StringVar(&s.metrics.CertDir, "metrics-cert-dir", "", "directory with tls.crt and tls.key for metrics; by default a self-signed certificate")
	flag.StringVar(&s.healthAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flag.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
	flag.BoolVar(&s.version, "version", false, "print the version and exit")
	flag.Parse()

	flags := s.redis
	s.redis = store.EndpointFromEnv()
	s.redis.URL, s.redis.PasswordFile = cmp.Or(flags.URL, s.redis.URL), cmp.Or(flags.PasswordFile, s.redis.PasswordFile)
	s.redis.CAFile = cmp.Or(flags.CAFile, s.redis.CAFile)
	s.redis.CertFile, s.redis.KeyFile = cmp.Or(flags.CertFile, s.redis.CertFile), cmp.Or(flags.KeyFile, s.redis.KeyFile)
	s.keyPrefix = cmp.Or(s.keyPrefix, os.Getenv(store.EnvKeyPrefix))
	s.namespace = cmp.Or(s.namespace, os.Getenv("POD_NAMESPACE"), "signalbox-system")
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
	if s.passwordSecret != "" {
		name, key, ok := strings.Cut(s.passwordSecret, "/")
		if !ok {
			return errors.New("--generate-redis-password takes a Secret's name and key, such as signalbox-redis/password")
		}
		s.operator.Password = &controllers.GeneratedPassword{Secret: types.NamespacedName{Namespace: s.namespace, Name: name}, Key: key}
		s.redis.PasswordFunc = s.operator.Password.Get
	}
	rdb, err := s.redis.Connect()
	if err != nil {
		return err
	}
	defer func() { _ = rdb.Close() }() // the process is ending
	s.operator.Clock = stopwatch.Start()
	if s.operator.Store, err = store.New(rdb, s.keyPrefix, s.operator.Clock); err != nil {
		return err
	}
	if s.manageUsers {
		if err := s.operator.Store.CanManageUsers(); err != nil {
			return fmt.Errorf("--manage-users: %w", err)
		}
		s.operator.Users = &s.redis
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the Kubernetes API: %w", err)
	}

	// This manager only serves metrics and the probes, which outlive each term.
	server, err := ctrl.NewManager(config, ctrl.Options{Metrics: secured(s.metrics), HealthProbeBindAddress: s.healthAddress})
	if err != nil {
		return err
	}
	// Neither probe asks Redis or the API server: a restart mends neither.
	err = errors.Join(server.AddHealthzCheck("ping", healthz.Ping), server.AddReadyzCheck("ping", healthz.Ping),
		server.Add(manager.RunnableFunc(func(ctx context.Context) error { return serveTerms(ctx, config, s) })))
	if err != nil {
		return err
	}
	ctrl.Log.Info("starting signalbox", "version", version.Version)
	return server.Start(ctx)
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
