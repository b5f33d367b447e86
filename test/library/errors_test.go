package library_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
)

var neverTrips = breaker.Config{Trip: breaker.Trip{Failures: 1_000_000}}

type (
	circular     struct{}
	forking      struct{}
	wrapsNil     struct{ inner error }
	uncomparable []string
	// runs is an error whose every method calls it.
	runs struct{ code func() }
)

func (*circular) Error() string    { return "circular" }
func (e *circular) Unwrap() error  { return e }
func (*forking) Error() string     { return "forking" }
func (e *forking) Unwrap() []error { return []error{e, nil, e} }
func (e *wrapsNil) Error() string  { return e.inner.Error() }
func (e *wrapsNil) Unwrap() error  { return e.inner }
func (uncomparable) Error() string { return "uncomparable" }

func (e *runs) Error() string        { e.code(); return "runs" }
func (e *runs) Is(error) bool        { e.code(); return false }
func (e *runs) Timeout() bool        { e.code(); return false }
func (e *runs) FailureClass() string { e.code(); return "runs" }

type failingTransport struct{ err error }

func (t failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, t.err }

func TestAnyErrorReachesTheCallerWhateverItsMethodsDo(t *testing.T) {
	var b *breaker.Breaker
	ways := map[string]func(error) error{
		"Do": func(err error) error { return b.Do(t.Context(), func(context.Context) error { return err }) },
		"HTTP": func(err error) error {
			_, err = breakerhttp.NewTransport(failingTransport{err}, breakerhttp.Fixed(b)).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)) //nolint:bodyclose // there is none
			return err
		},
		"gRPC": func(err error) error {
			return breakergrpc.UnaryClientInterceptor(breakergrpc.Fixed(b))(t.Context(), "/a/B", nil, nil, nil,
				func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return err })
		},
	}
	for name, err := range map[string]error{
		"a circle":                 &circular{},
		"a tree with no end":       &forking{},
		"a nil pointer":            (*wrapsNil)(nil),
		"a nil pointer of net's":   (*net.OpError)(nil),
		"uncomparable":             uncomparable{"a"},
		"methods that panic":       &runs{func() { panic("oops") }},
		"methods that use breaker": &runs{func() { _, _ = b.Stats(), b.Metadata() }},
	} {
		for way, call := range ways {
			t.Run(name+" through "+way, func(t *testing.T) {
				b = inMemory(t, neverTrips, breaker.WithErrorText(), breaker.IgnoreErrors(io.EOF, uncomparable{}), breaker.WithClassifier(func(err error) breaker.Outcome {
					_, _ = errors.Is(err, io.EOF), breakersql.Classify(err)
					return breaker.Default
				})).Breaker
				want(t, "the error", fmt.Sprintf("%T %[1]p", call(err)), fmt.Sprintf("%T %[1]p", err))
				want(t, "stats", b.Stats(), breaker.Stats{Failures: 1})
				want(t, "having a class", b.Metadata().LastFailure != "", true)
			})
		}
	}
}

func TestAClassifierThatPanicsHasNoOpinion(t *testing.T) {
	p := inMemory(t, neverTrips, breaker.WithClassifier(func(error) breaker.Outcome { panic("oops") }))
	want(t, "the error", p.Do(t.Context(), func(context.Context) error { return io.EOF }), io.EOF)
	want(t, "stats", p.Stats(), breaker.Stats{Failures: 1})
}

func TestTheTargetsOfCountOnlyAddUp(t *testing.T) {
	p := inMemory(t, neverTrips, breaker.CountOnly(io.EOF), breaker.CountOnly(lab.ErrDown))
	for _, err := range []error{io.EOF, lab.ErrDown, io.ErrShortWrite} {
		p.Run(1, err)
	}
	want(t, "stats", p.Stats(), breaker.Stats{Failures: 2, Ignored: 1})
}

func TestARejectionAndTheProcesssOwnLimitAreNotFailures(t *testing.T) {
	p := inMemory(t, neverTrips, breaker.WithClassifier(func(error) breaker.Outcome { return breaker.Failure }))
	p.Run(1, fmt.Errorf("pricing: %w", &breaker.OpenError{Name: "shop/tax"}))
	p.Run(1, errors.Join(io.EOF, breaker.ErrOpen))
	p.Run(1, &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)})
	want(t, "stats", p.Stats(), breaker.Stats{Ignored: 3})
}

func TestClassesAreInPlainWords(t *testing.T) {
	for class, err := range map[string]error{
		"host unreachable":                 &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.EHOSTUNREACH)},
		"cannot connect":                   &net.OpError{Op: "dial", Err: lab.ErrDown},
		"network error":                    &net.OpError{Op: "read", Err: net.ErrClosed},
		"timeout":                          &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded},
		"no space left on device":          &os.PathError{Path: "token-123", Err: syscall.ENOSPC},
		"cancelled, but not by the caller": context.Canceled,
		"unclassified error":               errors.Join(errors.New("a"), fmt.Errorf("%w, %w", lab.ErrDown, lab.ErrDown)),
	} {
		p := inMemory(t, neverTrips)
		p.Run(1, err)
		want(t, "the last failure", p.Metadata().LastFailure, class)
	}
}

func TestAFailureAllocatesNothing(t *testing.T) {
	p := inMemory(t, neverTrips)
	for _, err := range []error{lab.ErrDown, fmt.Errorf("paying: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})} {
		fail := func(context.Context) error { return err }
		want(t, "allocations", testing.AllocsPerRun(1000, func() { _ = p.Do(t.Context(), fail) }), 0)
	}
}
