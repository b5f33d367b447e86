package breaker

import (
	"errors"
	"log/slog"
	"slices"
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
	prefix       string
	namespace    string
	node         string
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

// WithRedisURL replaces SIGNALBOX_REDIS_URL. With "" the Client runs in memory.
func WithRedisURL(url string) ClientOption {
	return func(o *clientOptions) { o.endpoint.URL = url }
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

// WithRig is for package breakertest, which alone can make its argument.
func WithRig(r *rig.Rig) ClientOption {
	return func(o *clientOptions) { o.rig = r }
}

// Option configures one Breaker. Options apply when its name is first opened.
type Option func(*options)

type options struct {
	config      Config
	classifiers []func(error) Outcome
	tripRules   []tripRule
	errorText   bool
}

type tripRule struct {
	name string
	met  func(Metadata) bool
}

// WithConfig sets what the breaker runs on while no CircuitBreaker resource has
// its name. A resource overrides all of it.
func WithConfig(config Config) Option {
	return func(o *options) { o.config = config }
}

// WithClassifier decides what an error means. It is not asked about nil, a
// panic, an error marked by Ignore, or the caller's own cancellation. With
// several classifiers, the first answer other than Failure stands.
func WithClassifier(classify func(error) Outcome) Option {
	return func(o *options) { o.classifiers = append(o.classifiers, classify) }
}

// CountOnly counts as failures only the errors that match a target by
// errors.Is, and ignores the rest.
func CountOnly(targets ...error) Option { return classifyMatches(targets, Failure, Ignored) }

// IgnoreErrors ignores the errors that match a target by errors.Is.
func IgnoreErrors(targets ...error) Option { return classifyMatches(targets, Ignored, Failure) }

func classifyMatches(targets []error, match, other Outcome) Option {
	return WithClassifier(func(err error) Outcome {
		if slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) }) {
			return match
		}
		return other
	})
}

// WithTripRule adds a trip rule beside the configured ones; status shows its
// name. It is asked after failed and slow calls, both with this process's counts
// and with the fleet's. It runs under the breaker's lock, so it must be quick
// and must not use the breaker. A rule that panics is not met.
func WithTripRule(name string, met func(Metadata) bool) Option {
	return func(o *options) { o.tripRules = append(o.tripRules, tripRule{name, met}) }
}

// WithErrorText lets the last failure's text, cut to 256 bytes, reach Redis,
// status and Events. Without it only a class such as "timeout" leaves the
// process, since error text may hold tokens or personal data.
func WithErrorText() Option {
	return func(o *options) { o.errorText = true }
}
