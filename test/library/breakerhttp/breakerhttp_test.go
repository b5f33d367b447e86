package breakerhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

func TestNotFoundNeverTripsAndUnavailableDoes(t *testing.T) {
	bothEnds(t, func(t *testing.T, at end) {
		s := newSite(t, at)
		for range 100 {
			s.get("/status/404")
		}
		for range 3 {
			lab.Must(t, lab.Equal("color", s.Color(), breaker.Green))
			s.get("/status/503?token=hunter2")
		}
		s.want(breaker.Stats{Successes: 100, Failures: 3, Color: breaker.Red})
		lab.Must(t, lab.Equal("the last failure", s.Metadata().LastFailure, "HTTP 503"))
	})
}

func TestOnly5xxFailsAndEveryResponseReachesTheCaller(t *testing.T) {
	success, failure := breaker.Stats{Successes: 1}, breaker.Stats{Failures: 1}
	bothEnds(t, func(t *testing.T, at end) {
		for status, want := range map[int]breaker.Stats{200: success, 400: success, 429: success, 499: success, 500: failure, 504: failure} {
			s := newSite(t, at)
			lab.Must(t, lab.Equal("reply", s.get(fmt.Sprint("/status/", status)), reply{status: status, body: "from the handler"}))
			s.want(want)
		}
	})
}

func TestClassifierCanReadTheStatus(t *testing.T) {
	bothEnds(t, func(t *testing.T, at end) {
		s := newSite(t, at, breaker.IgnoreErrors(breakerhttp.StatusError(http.StatusNotImplemented)))
		s.get("/status/501")
		s.get("/status/500")
		s.want(breaker.Stats{Ignored: 1, Failures: 1})
	})
}

func TestCancelledRequestIsIgnored(t *testing.T) {
	bothEnds(t, func(t *testing.T, at end) {
		s := newSite(t, at)
		ctx, cancel := context.WithCancelCause(t.Context())
		s.mux.HandleFunc("/leave", func(w http.ResponseWriter, r *http.Request) {
			cancel(errors.New("the user left"))
			<-r.Context().Done()
			w.WriteHeader(http.StatusBadGateway)
		})
		if got, err := s.fetch(ctx, "/leave"); err == nil {
			t.Fatalf("got %+v", got)
		}
		lab.Eventually(t, s.counted(breaker.Stats{Ignored: 1}))
	})
}

func TestPickerChoosesForEachRequest(t *testing.T) {
	bothEnds(t, func(t *testing.T, at end) {
		s := newSite(t, func(s *site) {
			s.pick = func(r *http.Request) (*breaker.Breaker, error) {
				if name := r.URL.RawQuery; name != "" {
					return s.client.Breaker(r.Context(), name)
				}
				return nil, nil
			}
			at(s)
		})
		s.client.Force(s.Breaker, breaker.Red)
		for _, c := range []struct {
			query  string
			served bool
		}{{"?payments", false}, {"?search", true}, {"", true}, {"?Not_A_Name", false}} {
			got, err := s.fetch(t.Context(), "/status/200"+c.query)
			if served := err == nil && got.status == http.StatusOK; served != c.served {
				t.Errorf("%q: got %+v, %v", c.query, got, err)
			}
		}
		lab.Must(t, lab.Equal("requests served", s.served.Load(), 2))
		lab.Must(t, lab.Equal("search", s.client.Open("search").Stats(), breaker.Stats{Successes: 1}))
	})
}
