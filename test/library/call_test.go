package library_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func TestOutcomes(t *testing.T) {
	success, failure, ignored := breaker.Stats{Successes: 1}, breaker.Stats{Failures: 1}, breaker.Stats{Ignored: 1}
	notFoundIsFine := breaker.WithClassifier(func(err error) breaker.Outcome {
		if errors.Is(err, fs.ErrNotExist) {
			return breaker.Success
		}
		return breaker.Failure
	})
	wrapped := fmt.Errorf("reading: %w", io.EOF)
	for name, tc := range map[string]struct {
		err    error
		cancel bool
		opts   []breaker.Option
		want   breaker.Stats
	}{
		"nil":                            {want: success},
		"an error":                       {err: io.EOF, want: failure},
		"a deadline":                     {err: context.DeadlineExceeded, want: failure},
		"the caller's cancellation":      {err: context.Canceled, cancel: true, want: ignored},
		"the same, in words only":        {err: errors.New("rpc error: code = Canceled"), cancel: true, want: ignored},
		"someone else's cancellation":    {err: context.Canceled, want: failure},
		"its own error after a cancel":   {err: io.EOF, cancel: true, want: ignored},
		"a wrapped Ignore":               {err: fmt.Errorf("x: %w", breaker.Ignore(io.EOF)), want: ignored},
		"CountOnly, listed":              {err: wrapped, opts: []breaker.Option{breaker.CountOnly(io.EOF)}, want: failure},
		"CountOnly, not listed":          {err: lab.ErrDown, opts: []breaker.Option{breaker.CountOnly(io.EOF)}, want: ignored},
		"IgnoreErrors, listed":           {err: wrapped, opts: []breaker.Option{breaker.IgnoreErrors(io.EOF)}, want: ignored},
		"IgnoreErrors, not listed":       {err: lab.ErrDown, opts: []breaker.Option{breaker.IgnoreErrors(io.EOF)}, want: failure},
		"the first classifier to object": {err: fs.ErrNotExist, opts: []breaker.Option{notFoundIsFine, breaker.CountOnly(io.EOF)}, want: success},
	} {
		t.Run(name, func(t *testing.T) {
			p := inMemory(t, breaker.Config{}, tc.opts...)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			value, err := breaker.Call(ctx, p.Breaker, func(context.Context) (int, error) {
				if tc.cancel {
					cancel()
				}
				return 7, tc.err
			})
			want(t, "the value", value, 7)
			want(t, "the error", err, tc.err)
			want(t, "stats", p.Stats(), tc.want)
		})
	}
}

func TestTheCallerOfAnIgnoredCallGetsTheErrorItself(t *testing.T) {
	p := inMemory(t, breaker.Config{})
	want(t, "the error", p.Do(t.Context(), func(context.Context) error { return breaker.Ignore(io.EOF) }), io.EOF)
	want(t, "Ignore(nil)", breaker.Ignore(nil), nil)
	want(t, "stats", p.Stats(), breaker.Stats{Ignored: 1})
}

func TestADoneContextIsNeitherRunNorCounted(t *testing.T) {
	p := inMemory(t, breaker.Config{})
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	want(t, "the error", p.Do(ctx, func(context.Context) error { panic("it ran") }), context.DeadlineExceeded)
	want(t, "stats", p.Stats(), breaker.Stats{})
}

func TestAPanicIsAFailureAndGoesOn(t *testing.T) {
	p := inMemory(t, breaker.Config{}, breaker.CountOnly(io.EOF))
	defer func() {
		want(t, "the panic", fmt.Sprint(recover()), "boom")
		want(t, "stats", p.Stats(), breaker.Stats{Failures: 1})
		want(t, "the last failure", p.Metadata().LastFailure, "panic")
	}()
	_ = p.Do(t.Context(), func(context.Context) error { panic("boom") })
}

func TestAPermitEndsOnce(t *testing.T) {
	p := inMemory(t, threeInARow(forever))
	for range 3 {
		permit := p.Lease()
		permit.Done(io.EOF)
		permit.Done(nil)
	}
	rejected, err := p.Allow(t.Context())
	rejected.Done(nil)
	want(t, "the error", fmt.Sprint(err), "circuit breaker default/payments is open (Red by rule ConsecutiveFailures)")
	want(t, "stats", p.Stats(), breaker.Stats{Failures: 3, Rejected: 1, Color: breaker.Red})
}

func TestAFallbackTellsARejectionFromAFailure(t *testing.T) {
	p := inMemory(t, threeInARow(forever))
	inner := &breaker.OpenError{Name: "another"}
	for _, tc := range []struct {
		err  error
		want string
	}{
		{nil, "live <nil>"},
		{breaker.Ignore(io.EOF), "live EOF"},
		{io.EOF, "rejected=false <nil>"},
		{inner, "rejected=false <nil>"},
		{io.EOF, "rejected=false <nil>"},
		{io.EOF, "rejected=false <nil>"},
		{nil, "rejected=true <nil>"},
	} {
		value, err := breaker.CallWithFallback(t.Context(), p.Breaker,
			func(context.Context) (string, error) { return "live", tc.err },
			func(_ context.Context, _ error, rejected bool) (string, error) {
				return fmt.Sprint("rejected=", rejected), nil
			})
		want(t, "the result", fmt.Sprint(value, " ", err), tc.want)
	}
}

type classPanics struct{ error }

func (classPanics) FailureClass() string { panic("oops") }

func TestOnlyAClassOfTheFailureIsKept(t *testing.T) {
	for class, err := range map[string]error{
		"timeout":                  fmt.Errorf("token-123: %w", context.DeadlineExceeded),
		"connection refused":       &net.OpError{Op: "token-123", Err: syscall.ECONNREFUSED},
		"DNS failure":              &net.DNSError{Name: "token-123"},
		"unclassified error":       fmt.Errorf("a: %w", errors.New("token-123")),
		"*fs.PathError":            fmt.Errorf("a: %w", &fs.PathError{Path: "token-123", Err: fs.ErrInvalid}),
		"library_test.classPanics": classPanics{io.EOF},
	} {
		p := inMemory(t, breaker.Config{})
		p.Run(1, err)
		want(t, "the last failure", p.Metadata().LastFailure, class)
	}
}

func TestErrorTextLeavesOnlyOnOptInAndBounded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, b := f.start(lab.PodSpec{Node: "node-a", Options: []breaker.Option{breaker.WithErrorText()}}), f.pod("node-b")
	a.Run(1, errors.New("no\x1b\nroute"+strings.Repeat("!", 1000)))
	text := "unclassified error: no\uFFFD route"
	text += strings.Repeat("!", 253-len(text)) + "..."
	lab.Eventually(t, func() error { return lab.Equal("the last failure on another pod", b.Metadata().LastFailure, text) })
}

func TestMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, threeInARow(10*time.Second))
		start := time.Now().Round(0)
		p.Succeed(2)
		want(t, "consecutive successes", p.Metadata().ConsecutiveSuccesses, 2)
		time.Sleep(time.Second)
		p.Run(3, io.EOF)
		tripped := start.Add(time.Second)
		want(t, "Red's metadata", p.Metadata(), breaker.Metadata{
			Color: breaker.Red, Counts: breaker.Counts{Successes: 2, Failures: 3, ConsecutiveFailures: 3}, Trips: 1,
			LastFailure: "connection closed", LastFailureAt: tripped, LastSuccessAt: start,
			BreachedAt: tripped, RecoveryScheduledAfter: tripped.Add(10 * time.Second),
		})
		time.Sleep(15 * time.Second)
		p.Succeed(1)
		recovered := tripped.Add(15 * time.Second)
		want(t, "Green's metadata", p.Metadata(), breaker.Metadata{
			Trips: 1, LastFailure: "connection closed", LastFailureAt: tripped, LastSuccessAt: recovered,
			BreachedAt: tripped, RecoveryStartedAt: tripped.Add(10 * time.Second), RecoveredAt: recovered,
		})
	})
}

func TestConcurrentCallsAreAllCounted(t *testing.T) {
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{Failures: 1_000_000}})
	a := f.pod("node-a")
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 10_000 {
				if i%100 == 0 {
					a.Try(lab.ErrDown)
				} else {
					a.Try(nil)
				}
			}
		})
	}
	callers.Wait()
	want(t, "stats", a.Stats(), breaker.Stats{Successes: 158_400, Failures: 1600, Shared: true})
	f.AwaitCalls(158_400, 1600)
}

func TestGreenAndRedCallsAllocateNothing(t *testing.T) {
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a")
	calls := func() {
		_ = a.Do(t.Context(), func(context.Context) error { return nil })
		_, _ = breaker.Call(t.Context(), a.Breaker, func(context.Context) (int, error) { return 1, nil })
		permit, _ := a.Allow(t.Context())
		permit.Done(nil)
		_, _ = a.Client.Breaker(t.Context(), "payments")
	}
	want(t, "allocations in Green", testing.AllocsPerRun(10_000, calls), 0)
	f.trip(a)
	want(t, "allocations in Red", testing.AllocsPerRun(10_000, calls), 0)
}
