package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// capacities is how many calls a second the service can take in each condition.
var capacities = map[string]rate.Limit{"break": 0, "strain": 100, "mend": rate.Inf}

// service is the dependency that the breaker guards.
type service struct {
	capacity atomic.Pointer[rate.Limiter]
	// failed counts the calls that it could not take.
	failed atomic.Int64
}

func (s *service) set(condition string) {
	limit := capacities[condition]
	s.capacity.Store(rate.NewLimiter(limit, int(min(limit, 5))))
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /charge", func(w http.ResponseWriter, _ *http.Request) {
		if !s.capacity.Load().Allow() {
			s.failed.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		time.Sleep(5 * time.Millisecond)
	})
	for condition := range capacities {
		mux.HandleFunc("POST /"+condition, func(w http.ResponseWriter, _ *http.Request) {
			s.set(condition)
			_, _ = fmt.Fprintln(w, "done")
		})
	}
	return mux
}
