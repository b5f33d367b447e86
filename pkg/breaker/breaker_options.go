package breaker

import (
	"cmp"
	"errors"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Option configures one Breaker. Options apply when its name is first opened, and
// are only checked after that.
type Option func(*options)

type options struct {
	config      *Config // nil unless WithConfig was given
	classifiers []func(error) Outcome
	ignore      []error
	countOnly   []error // nil unless CountOnly was given
	tripRules   []tripRule
	errorText   bool
}

type tripRule struct {
	name string
	met  func(Metadata) bool
}

// apply sets the options, and returns the config that they give, with its defaults.
func (o *options) apply(opts []Option) (circuit.Config, error) {
	for _, opt := range opts {
		opt(o)
	}
	config, err := cmp.Or(o.config, new(Config)).core().Resolve()
	return config, errors.Join(err, checkRules(o.tripRules))
}

// WithConfig sets what the breaker runs on while no CircuitBreaker resource has
// its name. A resource overrides all of it.
func WithConfig(config Config) Option {
	return func(o *options) { o.config = &config }
}

// WithClassifier decides what an error means, or answers Default to leave that to
// the breaker. Through an adapter it is asked about every HTTP status outside 2xx,
// every gRPC code but OK and every database error, healthy ones included.
//
// It is not asked about nil, a panic, an error marked by Ignore, a breaker's
// rejection, or the caller's own mistake or cancellation. With several
// classifiers, the first Success or Ignored stands. One that panics has answered
// Default, and the first such panic is logged.
func WithClassifier(classify func(error) Outcome) Option {
	return func(o *options) { o.classifiers = append(o.classifiers, classify) }
}

// CountOnly makes failures of the errors that match a target by errors.Is, and
// ignores every other failure. Given more than once, its targets add up.
func CountOnly(targets ...error) Option {
	return func(o *options) { o.countOnly = append(append([]error{}, o.countOnly...), targets...) }
}

// IgnoreErrors ignores the errors that match a target by errors.Is, whatever a
// classifier or CountOnly would say.
func IgnoreErrors(targets ...error) Option {
	return func(o *options) { o.ignore = append(o.ignore, targets...) }
}

// WithTripRule adds a trip rule beside the configured ones; status shows its
// name. It is asked after failed and slow calls, both with this process's counts
// and with the fleet's. Rules run one at a time and under no lock, and a failed
// call waits at most 200 ms for them. A rule that panics is not met.
func WithTripRule(name string, met func(Metadata) bool) Option {
	return func(o *options) { o.tripRules = append(o.tripRules, tripRule{name, met}) }
}

// WithErrorText lets the last failure's text, cut to 256 bytes, reach Redis,
// status and Events. Without it only a class such as "timeout" leaves the
// process, since error text may hold tokens or personal data.
func WithErrorText() Option {
	return func(o *options) { o.errorText = true }
}
