package breaker

import (
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/internal/rig"
)

// ClientOption configures a Client.
type ClientOption func(*clientOptions)

type clientOptions struct {
	redis        redis.UniversalClient
	endpoint     store.Endpoint
	urlGiven     bool
	prefix       string
	namespace    string
	node         string
	workload     string
	logger       *slog.Logger
	wall         func() time.Time
	noSkewReport bool
	callbacks    []func(Transition)
	rig          *rig.Rig
}

// WithRedis shares breakers through a client of yours, which Close leaves open.
// Whatever its timeouts and retries, no call waits longer and no count doubles.
func WithRedis(client redis.UniversalClient) ClientOption {
	return func(o *clientOptions) { o.redis = client }
}

// WithRedisURL replaces SIGNALBOX_REDIS_URL. With "" the Client runs in memory,
// and does not warn of that in a pod.
func WithRedisURL(url string) ClientOption {
	return func(o *clientOptions) { o.endpoint.URL, o.urlGiven = url, true }
}

// WithKeyPrefix replaces SIGNALBOX_KEY_PREFIX. It must be the operator's.
func WithKeyPrefix(prefix string) ClientOption {
	return func(o *clientOptions) { o.prefix = prefix }
}

// WithNamespace sets the namespace of breakers named without one. The default is
// POD_NAMESPACE, then the service account's namespace, then "default".
func WithNamespace(namespace string) ClientOption {
	return func(o *clientOptions) { o.namespace = namespace }
}

// WithNode names the node that this process runs on. The default is NODE_NAME,
// then the host name.
func WithNode(node string) ClientOption {
	return func(o *clientOptions) { o.node = node }
}

// WithWorkload names the workload that this process belongs to, so that one bad
// workload can be told from a bad dependency. The default is SIGNALBOX_WORKLOAD,
// then the pod's name (POD_NAME, or the host name) without the suffixes that its
// controller added.
func WithWorkload(workload string) ClientOption {
	return func(o *clientOptions) { o.workload = workload }
}

// WithLogger replaces slog.Default. The Client logs changes, never single calls.
func WithLogger(logger *slog.Logger) ClientOption {
	return func(o *clientOptions) { o.logger = logger }
}

// WithWallClock replaces time.Now as the clock whose skew is reported. No
// decision reads it.
func WithWallClock(now func() time.Time) ClientOption {
	return func(o *clientOptions) { o.wall = now }
}

// WithoutSkewReport keeps this process's clock out of its log and out of status.
func WithoutSkewReport() ClientOption {
	return func(o *clientOptions) { o.noSkewReport = true }
}

// OnTransition calls fn once for each change of color that this process sees, in
// order, on a goroutine of the Client's and outside any lock. fn may use the
// breaker. If it is slow only later callbacks wait, and if it panics that is
// logged. The option may be given more than once.
func OnTransition(fn func(Transition)) ClientOption {
	return func(o *clientOptions) { o.callbacks = append(o.callbacks, fn) }
}
