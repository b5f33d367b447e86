package breakerhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type requestBody struct {
	io.Reader
	closes atomic.Int64
}

func (b *requestBody) Close() error {
	b.closes.Add(1)
	return nil
}

func TestRejectedRequestIsNotSentAndAProbeRecovers(t *testing.T) {
	s := newSite(t, atClient)
	s.client.Force(s.Breaker, breaker.Red)
	if _, err := s.fetch(t.Context(), "/status/200"); !errors.Is(err, breaker.ErrOpen) {
		t.Fatalf("got %v", err)
	}
	s.client.Advance(5 * time.Second)
	s.get("/status/200")
	s.want(breaker.Stats{Successes: 1, Rejected: 1})
	lab.Must(t, lab.Equal("requests served", s.served.Load(), 1))
}

func TestRequestBodyIsClosedOnceWhateverHappens(t *testing.T) {
	errPick := errors.New("no breaker")
	for want, prepare := range map[error]func(*site, context.CancelFunc){
		nil:              func(*site, context.CancelFunc) {},
		breaker.ErrOpen:  func(s *site, _ context.CancelFunc) { s.client.Force(s.Breaker, breaker.Red) },
		context.Canceled: func(_ *site, cancel context.CancelFunc) { cancel() },
		errPick: func(s *site, _ context.CancelFunc) {
			s.pick = func(*http.Request) (*breaker.Breaker, error) { return nil, errPick }
		},
	} {
		s, body := newSite(t, atClient), &requestBody{Reader: strings.NewReader("order")}
		ctx, cancel := context.WithCancel(t.Context())
		prepare(s, cancel)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+"/status/503", body)
		lab.Must(t, err)
		response, err := s.http.Transport.RoundTrip(request)
		if !errors.Is(err, want) || (response == nil) == (err == nil) {
			t.Fatalf("got %v and %v, want %v", response, err, want)
		}
		if response != nil {
			_ = response.Body.Close()
		}
		lab.Eventually(t, func() error { return lab.Equal(fmt.Sprint("closes after ", want), body.closes.Load(), 1) })
		cancel()
	}
}

func TestConnectionOutlivesA5xxUntilIdleOnesAreClosed(t *testing.T) {
	s := newSite(t, atClient)
	var reused bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = c.Reused }})
	s.get("/status/503")
	_, err := s.fetch(ctx, "/status/200")
	lab.Must(t, errors.Join(err, lab.Equal("reused after a 503", reused, true)))
	s.http.CloseIdleConnections()
	_, err = s.fetch(ctx, "/status/200")
	lab.Must(t, errors.Join(err, lab.Equal("reused after CloseIdleConnections", reused, false)))
}

func TestClientTimeoutIsAFailureOfClassTimeout(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		const tries = 20 // net/http reports it in one of two ways, by a race
		s := newSite(t, func(s *site) {
			s.server.EnableHTTP2 = http2
			s.server.StartTLS()
			s.http = &http.Client{Transport: breakerhttp.NewTransport(s.server.Client().Transport, s.picked)}
		}, breaker.WithConfig(breaker.Config{Trip: breaker.Trip{Failures: tries}}))
		s.get("/status/200")
		s.http.Timeout = 10 * time.Millisecond
		for range 5 * tries { // a request that times out before it starts is not counted
			_, _ = s.fetch(t.Context(), "/hang")
			if m := s.Metadata(); m.Failures > 0 && m.LastFailure != "timeout" {
				t.Fatalf("HTTP/2 %v: the last failure is %q", http2, m.LastFailure)
			}
		}
		if stats := s.Stats(); stats.Color != breaker.Red || stats.Ignored != 0 {
			t.Errorf("HTTP/2 %v: %+v", http2, stats)
		}
	}
}

func TestAnswerAfterTheDeadlineIsATimeout(t *testing.T) {
	s := newSite(t, atClient)
	s.http.Transport = breakerhttp.NewTransport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}), s.pick)
	_, err := s.fetch(within(t, soon), "/")
	lab.Must(t, err)
	s.want(failure)
	s.wantClass("timeout")
}

func TestErrorAfterTheDeadlineIsATimeoutWhateverItSays(t *testing.T) {
	s := newSite(t, atClient, breaker.CountOnly(context.DeadlineExceeded))
	errVague := errors.New("net/http: request canceled")
	s.http.Transport = breakerhttp.NewTransport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, errVague
	}), s.pick)
	lab.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := s.fetch(ctx, "/")
		return lab.Equal("the transport's own error", errors.Unwrap(err), errVague)
	})
	s.want(breaker.Stats{Failures: 1})
}

func TestTransportErrorLeavesOnlyItsClass(t *testing.T) {
	const path = "/drop?token=hunter2"
	for class, sabotage := range map[string]func(*site){
		"connection refused": func(s *site) { s.server.Close() },
		"connection closed": func(s *site) {
			s.mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		},
		"unclassified error": func(s *site) {
			s.http.Transport = breakerhttp.NewTransport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				return nil, fmt.Errorf("signing %s: %w", r.URL, errors.New("bad key hunter2"))
			}), s.pick)
		},
	} {
		s := newSite(t, atClient)
		sabotage(s)
		if _, err := s.fetch(t.Context(), path); err == nil || !strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the caller got %v", class, err)
		}
		s.want(breaker.Stats{Failures: 1})
		lab.Must(t, lab.Equal("the last failure", s.Metadata().LastFailure, class))
	}
}

func TestNilTransportIsTheDefaultOne(t *testing.T) {
	s := newSite(t, atClient)
	s.http.Transport = breakerhttp.NewTransport(nil, s.pick)
	s.get("/status/200")
	s.want(breaker.Stats{Successes: 1})
}

func TestGreenRoundTripAddsNoAllocation(t *testing.T) {
	s := newSite(t, atClient)
	response, request := &http.Response{StatusCode: http.StatusOK}, httptest.NewRequest(http.MethodGet, "/", nil)
	transport := breakerhttp.NewTransport(roundTripFunc(func(*http.Request) (*http.Response, error) { return response, nil }), s.pick)
	allocations := testing.AllocsPerRun(1000, func() { _, _ = transport.RoundTrip(request) }) //nolint:bodyclose // it has none
	lab.Must(t, lab.Equal("allocations", allocations, 0))
	s.want(breaker.Stats{Successes: 1001})
}
