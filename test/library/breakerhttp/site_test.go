package breakerhttp_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a server on loopback and a client of it, with a breaker at one end.
type site struct {
	*breaker.Breaker
	t      *testing.T
	client *breakertest.Client
	pick   breakerhttp.Picker
	// mux serves /status/{code} and /hang, and whatever a test adds.
	mux    *http.ServeMux
	served atomic.Int64
	server *httptest.Server
	http   *http.Client
}

// end is where the breaker is.
type end func(*site)

func (s *site) picked(r *http.Request) (*breaker.Breaker, error) { return s.pick(r) }

func atClient(s *site) {
	s.server.Start()
	s.http = &http.Client{Transport: breakerhttp.NewTransport(s.server.Client().Transport, s.picked)}
}

func atServer(s *site) {
	s.server.Config.Handler = breakerhttp.Middleware(s.picked)(s.server.Config.Handler)
	s.server.Start()
	s.http = s.server.Client()
}

func bothEnds(t *testing.T, test func(*testing.T, end)) {
	t.Run("transport", func(t *testing.T) { test(t, atClient) })
	t.Run("middleware", func(t *testing.T) { test(t, atServer) })
}

func newSite(t *testing.T, start end, opts ...breaker.Option) *site {
	s := &site{t: t, client: breakertest.NewClient(), mux: http.NewServeMux()}
	threeInARow := breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: 5 * time.Second}})
	s.Breaker = s.client.Open("payments", append([]breaker.Option{threeInARow}, opts...)...)
	s.pick = breakerhttp.Fixed(s.Breaker)
	s.mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.WriteHeader(code)
		_, _ = io.WriteString(w, "from the handler")
	})
	s.mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.served.Add(1)
		s.mux.ServeHTTP(w, r)
	}))
	s.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	start(s)
	t.Cleanup(func() {
		s.server.Close()
		_ = s.client.Close()
	})
	return s
}

// reply is a response that has been read and closed.
type reply struct {
	status           int
	body, retryAfter string
}

func (s *site) fetch(ctx context.Context, path string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.server.URL+path, nil)
	if err != nil {
		return reply{}, err
	}
	response, err := s.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(body), response.Header.Get("Retry-After")}, err
}

func (s *site) get(path string) reply {
	s.t.Helper()
	got, err := s.fetch(s.t.Context(), path)
	lab.Must(s.t, err)
	return got
}

func (s *site) counted(want breaker.Stats) func() error {
	return func() error { return lab.Equal("Stats", s.Stats(), want) }
}

func (s *site) want(stats breaker.Stats) {
	s.t.Helper()
	lab.Must(s.t, s.counted(stats)())
}
