package breakergrpc_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
)

func TestNotFoundNeverTripsAndUnavailableDoes(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		for range 100 {
			lab.Must(t, lab.Equal("code", status.Code(call(b, t.Context(), codes.NotFound)), codes.NotFound))
		}
		for range 3 {
			lab.Must(t, lab.Equal("color", b.Color(), breaker.Green))
			_ = call(b, t.Context(), codes.Unavailable)
		}
		b.want(breaker.Stats{Successes: 100, Failures: 3, Color: breaker.Red})
	})
}

func TestEveryCodeHasItsOutcomeAndReachesTheCallerUnchanged(t *testing.T) {
	failure := breaker.Stats{Failures: 1}
	others := map[codes.Code]breaker.Stats{
		codes.Unavailable: failure, codes.DeadlineExceeded: failure, codes.ResourceExhausted: failure,
		codes.Internal: failure, codes.Unknown: failure, codes.DataLoss: failure,
		codes.Canceled: {Ignored: 1},
	}
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		for code := codes.OK; code <= codes.Unauthenticated; code++ {
			own := b.client.Open(fmt.Sprint("code", int(code)))
			b.pick = breakergrpc.Fixed(own)
			err, sent := call(b, t.Context(), code), status.Error(code, secret)
			if fmt.Sprintf("%T %[1]v", err) != fmt.Sprintf("%T %[1]v", sent) {
				t.Errorf("%v: the caller got %T %[2]v", code, err)
			}
			want, class := breaker.Stats{Successes: 1}, ""
			if other, ok := others[code]; ok {
				want = other
			}
			if want == failure {
				class = "gRPC " + code.String()
			}
			if got := own.Stats(); got != want {
				t.Errorf("%v: counted as %+v, want %+v", code, got, want)
			}
			if got := own.Metadata().LastFailure; got != class {
				t.Errorf("%v: the last failure is %q, want %q", code, got, class)
			}
		}
	})
}

func TestRejectionIsUnavailableAndErrOpenAndIsNotSent(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		b.client.Force(b.Breaker, breaker.Red)
		err := call(b, t.Context(), codes.OK)
		open, ok := errors.AsType[*breaker.OpenError](err)
		if !ok || open.RetryAfter() != 5*time.Second || !errors.Is(err, breaker.ErrOpen) {
			t.Errorf("the error is %v", err)
		}
		lab.Must(t, lab.Equal("status", status.Convert(err).String(), status.New(codes.Unavailable, "circuit breaker default/payments is open").String()))

		b.client.Advance(5 * time.Second)
		lab.Must(t, call(b, t.Context(), codes.OK))
		lab.Must(t, lab.Equal("color", b.Color(), breaker.Green))
		lab.Must(t, lab.Equal("calls served", b.service.calls.Load(), 1))
	})
}

func TestStoppedServerIsAFailure(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		lab.Must(t, call(b, t.Context(), codes.OK))
		b.server.Stop()
		for range 3 {
			lab.Must(t, lab.Equal("code", status.Code(call(b, t.Context(), codes.OK)), codes.Unavailable))
		}
		b.want(breaker.Stats{Successes: 1, Failures: 3, Color: breaker.Red})
	})
}

func TestCancellationIsIgnoredAndADeadlineFails(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- call(b, ctx, hang) }()
		lab.Eventually(t, func() error { return lab.Equal("calls served", b.service.calls.Load(), 1) })
		cancel()
		lab.Must(t, lab.Equal("code", status.Code(<-result), codes.Canceled))
		b.want(breaker.Stats{Ignored: 1})

		// On a busy machine the deadline can pass before the call, which is then not counted.
		lab.Eventually(t, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			defer cancel()
			lab.Must(t, lab.Equal("code", status.Code(call(b, ctx, hang)), codes.DeadlineExceeded))
			return b.counted(breaker.Stats{Ignored: 1, Failures: 1})()
		})
	})
}

func TestCallWhoseContextIsDoneIsNotCountedAndHasAStatus(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		ctx, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		lab.Must(t, lab.Equal("code", status.Code(call(b, ctx, codes.OK)), codes.DeadlineExceeded))
		b.want(breaker.Stats{})
	})
}

func TestOversizedMessageIsIgnored(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t)
		err := call(b, t.Context(), codes.OK, grpc.MaxCallSendMsgSize(1))
		lab.Must(t, lab.Equal("code", status.Code(err), codes.ResourceExhausted))
		b.want(breaker.Stats{Ignored: 1})
	})
}

func TestClassifierCanReadTheCode(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t, breaker.WithClassifier(func(err error) breaker.Outcome {
			if status.Code(err) == codes.Internal {
				return breaker.Ignored
			}
			return breaker.Failure
		}))
		_, _ = call(b, t.Context(), codes.Internal), call(b, t.Context(), codes.Unavailable)
		b.want(breaker.Stats{Ignored: 1, Failures: 1})
	})
}

func TestPickerChoosesForEachCall(t *testing.T) {
	b := newBench(t)
	b.client.Force(b.Breaker, breaker.Red)
	errPick := errors.New("no breaker")
	for _, c := range []struct {
		method        string
		breaker       *breaker.Breaker
		err           error
		unary, stream error
	}{
		{"/grpc.testing.TestService/UnaryCall", b.Breaker, nil, breaker.ErrOpen, nil},
		{"/grpc.testing.TestService/FullDuplexCall", b.Breaker, nil, nil, breaker.ErrOpen},
		{"/grpc.testing.TestService/UnaryCall", nil, errPick, errPick, nil},
		{"/grpc.testing.TestService/FullDuplexCall", nil, errPick, nil, errPick},
	} {
		b.pick = func(_ context.Context, method string) (*breaker.Breaker, error) {
			if method == c.method {
				return c.breaker, c.err
			}
			return nil, nil
		}
		unary, stream := b.unary(t.Context(), codes.OK), b.streamed(t.Context(), codes.OK)
		if !errors.Is(unary, c.unary) || !errors.Is(stream, c.stream) {
			t.Errorf("guarding %s: got %v and %v, want %v and %v", c.method, unary, stream, c.unary, c.stream)
		}
	}
}

func TestGreenUnaryCallAddsNoAllocation(t *testing.T) {
	b := newBench(t)
	intercept, ctx := breakergrpc.UnaryClientInterceptor(b.pick), t.Context()
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	allocations := testing.AllocsPerRun(1000, func() { _ = intercept(ctx, "/a/B", nil, nil, nil, invoke) })
	lab.Must(t, lab.Equal("allocations", allocations, 0))
	b.want(breaker.Stats{Successes: 1001})
}
