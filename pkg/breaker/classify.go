package breaker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// ErrPanic is what to give Permit.Done for a call that did not return. It is a
// failure whatever the classifiers would say.
var ErrPanic = errors.New("panic")

// classify decides what a call's error means.
func (o *options) classify(ctx context.Context, err error) Outcome {
	switch {
	case err == nil:
		return Success
	case err == ErrPanic: //nolint:errorlint // it is never wrapped
		return Failure
	case errors.Is(err, errIgnored), cancelled(ctx, err):
		return Ignored
	}
	for _, classify := range o.classifiers {
		if outcome := classify(err); outcome == Success || outcome == Ignored {
			return outcome
		}
	}
	return Failure
}

// cancelled reports whether the caller cancelled the call and err is the result.
// gRPC and several database drivers say so in words only, without wrapping.
func cancelled(ctx context.Context, err error) bool {
	return errors.Is(ctx.Err(), context.Canceled) &&
		(errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) ||
			strings.Contains(strings.ToLower(err.Error()), "cancel"))
}

// Classed is an error that names its own class, such as "HTTP 503". The class is
// what status and Events show of the last failure, so it must hold no secret.
type Classed interface {
	error
	FailureClass() string
}

// failure is the last failure. It is put into words only when someone asks.
type failure struct {
	err   error
	words string
}

// describeFailure returns as much of the last failure as may leave the process.
func (b *Breaker) describeFailure() string {
	if err := b.lastFailure.err; err != nil {
		b.lastFailure = failure{words: b.describe(err)}
	}
	return b.lastFailure.words
}

func (b *Breaker) describe(err error) (words string) {
	// The methods of a user's error run here, maybe on a goroutine of ours.
	defer b.client.survive("error method")
	words = text.Clean(classOf(err), circuit.MaxText)
	if b.options.errorText && err.Error() != words {
		words = text.Clean(words+": "+err.Error(), circuit.MaxText)
	}
	return words
}

func classOf(err error) string {
	var (
		classed Classed
		timeout interface{ Timeout() bool }
		dns     *net.DNSError
	)
	switch {
	case errors.Is(err, ErrPanic):
		return "panic"
	case errors.As(err, &classed):
		return classed.FailureClass()
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &timeout) && timeout.Timeout():
		return "timeout"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "connection reset"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed"
	case errors.As(err, &dns):
		return "DNS failure"
	case errors.Is(err, ErrOpen):
		return "another breaker is open"
	}
	// The outermost type that is more than added words says the most.
	for {
		name := fmt.Sprintf("%T", err)
		if err = errors.Unwrap(err); err == nil || name != "*fmt.wrapError" && name != "*url.Error" {
			return name
		}
	}
}
