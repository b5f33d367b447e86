// Package breakergrpc puts a breaker around the calls of a gRPC client. It
// imports only breaker, its insides and gRPC.
//
// A call that gets no answer is a failure, and so is one with a code in the
// breaker's FailOn: by default Unavailable, DeadlineExceeded, ResourceExhausted,
// Internal, Unknown and DataLoss. Canceled, and a message that is too large or
// cannot be encoded, are ignored. Every other code shows that the server is
// answering, and is a success. The caller gets gRPC's own error either way.
//
// A breaker's classifier is asked about every code but OK, and can read it with
// status.Code.
package breakergrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// Picker chooses the breaker for a call of method, which looks like
// "/package.Service/Method". A nil breaker leaves the call unguarded, and an
// error is returned to the caller as it is.
type Picker func(ctx context.Context, method string) (*breaker.Breaker, error)

// Fixed is the Picker that always chooses b.
func Fixed(b *breaker.Breaker) Picker {
	return func(context.Context, string) (*breaker.Breaker, error) { return b, nil }
}

// refusal turns the reason why a breaker did not run a call into a status error.
func refusal(err error) error {
	var open *breaker.OpenError
	if errors.As(err, &open) {
		return rejection{open}
	}
	return status.FromContextError(err).Err()
}

// rejection is both a *breaker.OpenError and a status with code Unavailable.
type rejection struct{ open *breaker.OpenError }

func (r rejection) Error() string { return r.open.Error() }
func (r rejection) Unwrap() error { return r.open }

// GRPCStatus leaves out a lock's reason: a handler that returns the error sends
// this status on to its own callers.
func (r rejection) GRPCStatus() *status.Status {
	return status.New(codes.Unavailable, "circuit breaker "+r.open.Name+" is open")
}
