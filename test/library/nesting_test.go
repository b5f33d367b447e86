package library_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

// guardedGet returns a call through b's transport to a server that answers with the
// status asked for. Only a transport's error is an error.
func guardedGet(t *testing.T, b *breaker.Breaker) func(ctx context.Context, status int) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.RawQuery)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "answer")
	}))
	t.Cleanup(server.Close)
	client := &http.Client{Transport: breakerhttp.NewTransport(server.Client().Transport, breakerhttp.Fixed(b))}
	return func(ctx context.Context, status int) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"?"+strconv.Itoa(status), nil)
		lab.Must(t, err)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
}

func TestABreakerUsedTwiceInACallCountsOnceAndRecovers(t *testing.T) {
	type function = func(context.Context) error
	for name, around := range map[string]func(context.Context, *breaker.Breaker, function){
		"Do": func(ctx context.Context, b *breaker.Breaker, fn function) { _ = b.Do(ctx, fn) },
		"Do twice": func(ctx context.Context, b *breaker.Breaker, fn function) {
			_ = b.Do(ctx, func(ctx context.Context) error { return b.Do(ctx, fn) })
		},
		"Call": func(ctx context.Context, b *breaker.Breaker, fn function) {
			_, _ = breaker.Call(ctx, b, func(ctx context.Context) (int, error) { return 0, fn(ctx) })
		},
		"CallWithFallback": func(ctx context.Context, b *breaker.Breaker, fn function) {
			_, _ = breaker.CallWithFallback(ctx, b, func(ctx context.Context) (int, error) { return 0, fn(ctx) },
				func(context.Context, error, bool) (int, error) { return 0, nil })
		},
		"Middleware": func(ctx context.Context, b *breaker.Breaker, fn function) {
			breakerhttp.Middleware(breakerhttp.Fixed(b))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_ = fn(r.Context())
				_, _ = io.WriteString(w, "done")
			})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := breakertest.NewClient()
			b := client.Open("payments", breaker.WithConfig(threeInARow(time.Minute)))
			get := guardedGet(t, b)
			call := func(n, status int) {
				for range n {
					around(t.Context(), b, func(ctx context.Context) error {
						ctx, cancel := context.WithTimeout(ctx, lab.Patience)
						defer cancel()
						return get(ctx, status)
					})
				}
			}
			call(200, http.StatusOK)
			call(4, http.StatusServiceUnavailable)
			want(t, "stats", b.Stats(), breaker.Stats{Successes: 200, Failures: 3, Rejected: 1, Color: breaker.Red})
			client.Advance(time.Minute)
			call(1, http.StatusServiceUnavailable)
			want(t, "the color after a bad probe", b.Color(), breaker.Red)
			client.Advance(time.Minute)
			call(1, http.StatusOK)
			want(t, "stats", b.Stats(), breaker.Stats{Successes: 201, Failures: 4, Rejected: 1})
		})
	}
}

func TestASharedProbeThatUsesItsBreakerAgainRecoversTheFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(100*time.Millisecond))
	a, b := f.pod("node-a"), f.pod("node-b")
	for range 100 { // so that only the probe can find out
		a.Succeed(1)
	}
	f.trip(a)
	get := guardedGet(t, a.Breaker)
	lab.Eventually(t, func() error {
		_ = a.Do(t.Context(), func(ctx context.Context) error { return get(ctx, http.StatusOK) })
		return lab.All(breaker.Green, a, b)()
	})
}

func TestAProbeRecoversEvenIfItsContextIsNotPassedOn(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("payments", breaker.WithConfig(threeInARow(time.Minute)))
	get := guardedGet(t, b)
	client.Force(b, breaker.Yellow)
	call := func() error {
		return b.Do(t.Context(), func(context.Context) error {
			want(t, "another call's being rejected", errors.Is(b.Do(t.Context(), nil), breaker.ErrOpen), true)
			return get(t.Context(), http.StatusOK)
		})
	}
	want(t, "the first probe's being rejected", errors.Is(call(), breaker.ErrOpen), true)
	lab.Must(t, call())
	want(t, "the color", b.Color(), breaker.Green)
}

func TestAnInnerCallersMistakeIsNotTheOuterCallsFailure(t *testing.T) {
	b := breakertest.NewClient().Open("payments", breaker.WithConfig(threeInARow(time.Minute)))
	err := b.Do(t.Context(), func(ctx context.Context) error {
		return b.Do(ctx, func(context.Context) error { return breaker.Ignore(io.EOF) })
	})
	want(t, "the error", err, io.EOF)
	want(t, "stats", b.Stats(), breaker.Stats{Ignored: 1})
}

func TestAContextThatOutlivesItsCallGetsNoOnePastTheBreaker(t *testing.T) {
	client := breakertest.NewClient()
	b, other := client.Open("payments", breaker.WithConfig(threeInARow(time.Minute))), client.Open("tax")
	client.Force(other, breaker.Red)
	var kept context.Context
	_ = b.Do(t.Context(), func(ctx context.Context) error {
		kept = ctx
		want(t, "another breaker's rejecting", errors.Is(other.Do(ctx, nil), breaker.ErrOpen), true)
		return b.Do(ctx, func(context.Context) error { return nil })
	})
	for range 4 {
		_ = b.Do(kept, func(context.Context) error { return io.EOF })
	}
	want(t, "stats", b.Stats(), breaker.Stats{Successes: 1, Failures: 3, Rejected: 1, Color: breaker.Red})
}
