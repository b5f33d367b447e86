package breakerhttp_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

func TestRejectionIs503WithRetryAfterRoundedUp(t *testing.T) {
	s := newSite(t, atServer)
	want := func(retryAfter string) {
		t.Helper()
		lab.Must(t, lab.Equal("reply", s.get("/status/200"), reply{503, "Service Unavailable\n", retryAfter}))
	}
	s.client.Force(s.Breaker, breaker.Red)
	want("5")
	s.client.Advance(2900 * time.Millisecond)
	want("3")
	s.client.Force(s.Breaker, breaker.Yellow)
	_, err := s.Allow(t.Context())
	lab.Must(t, err)
	want("1")
	lab.Must(t, lab.Equal("requests served", s.served.Load(), 0))
}

func TestCallIsJudgedByTheStatusThatIsSent(t *testing.T) {
	long := strings.Repeat("signalbox", 1000)
	// A LimitReader has no WriteTo, so io.Copy takes the writer's ReadFrom.
	copyOf := func(s string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if n, err := io.Copy(w, io.LimitReader(strings.NewReader(s), 1<<20)); err != nil || n != int64(len(s)) {
				t.Errorf("copied %d of %d bytes: %v", n, len(s), err)
			}
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		status  int
		body    string
	}{
		"nothing written": {func(http.ResponseWriter, *http.Request) {}, 200, ""},
		"status too late": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("ok"))
			w.WriteHeader(http.StatusInternalServerError)
		}, 200, "ok"},
		"early hints first": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusInternalServerError)
		}, 500, ""},
		"short copy": {copyOf("ok"), 200, "ok"},
		"long copy":  {copyOf(long), 200, long},
		"copy fails at once": {func(w http.ResponseWriter, _ *http.Request) {
			if _, err := io.Copy(w, iotest.ErrReader(lab.ErrDown)); err != nil {
				w.WriteHeader(http.StatusBadGateway)
			}
		}, 502, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, atServer)
			s.mux.Handle("/", c.handler)
			lab.Must(t, lab.Equal("reply", s.get("/"), reply{status: c.status, body: c.body}))
			if c.status < 500 {
				s.want(breaker.Stats{Successes: 1})
			} else {
				s.want(breaker.Stats{Failures: 1})
			}
		})
	}
}

func TestHandlersPanicIsAFailureAndGoesOn(t *testing.T) {
	s := newSite(t, atServer)
	s.mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) { panic("token=hunter2") })
	if got, err := s.fetch(t.Context(), "/"); err == nil {
		t.Fatalf("the server answered: %+v", got)
	}
	s.want(breaker.Stats{Failures: 1})
	lab.Must(t, lab.Equal("the last failure", s.Metadata().LastFailure, "panic"))
}

func TestHandlerThatOutlastsItsDeadlineIsAFailure(t *testing.T) {
	s := newSite(t, func(s *site) {
		guarded := breakerhttp.Middleware(s.pick)(s.mux)
		s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), 10*time.Millisecond)
			defer cancel()
			guarded.ServeHTTP(w, r.WithContext(ctx))
		})
		s.server.Start()
		s.http = s.server.Client()
	})
	lab.Eventually(t, func() error { // a request that times out before it starts is not counted
		s.get("/hang")
		return s.counted(breaker.Stats{Failures: 1})()
	})
	lab.Must(t, lab.Equal("the last failure", s.Metadata().LastFailure, "timeout"))
}

func TestFlushedStreamArrivesAndEndsItsProbe(t *testing.T) {
	s := newSite(t, atServer)
	s.mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)); err != nil {
			t.Errorf("the server's own writer is out of reach: %v", err)
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	s.client.Force(s.Breaker, breaker.Yellow)
	s.http.Timeout = lab.Patience
	response, err := s.http.Get(s.server.URL + "/events")
	lab.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	s.want(breaker.Stats{Successes: 1, Color: breaker.Green})
}

func TestHijackedConnectionWorksAndEndsItsProbe(t *testing.T) {
	s := newSite(t, atServer)
	s.mux.HandleFunc("/echo", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
	})
	s.client.Force(s.Breaker, breaker.Yellow)
	response, err := s.http.Get(s.server.URL + "/echo")
	lab.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.WriteString(response.Body.(io.Writer), "ping\n")
	lab.Must(t, err)
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	lab.Must(t, errors.Join(err, lab.Equal("echo", line, "ping\n")))
	s.want(breaker.Stats{Successes: 1, Color: breaker.Green})
}

func TestGreenRequestAddsNoAllocation(t *testing.T) {
	s := newSite(t, atServer)
	handler := breakerhttp.Middleware(s.pick)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok")
	}))
	w, r := &httptest.ResponseRecorder{}, httptest.NewRequest(http.MethodGet, "/", nil)
	// AllocsPerRun rounds down, which hides that the race detector has sync.Pool
	// drop one item in four.
	lab.Must(t, lab.Equal("allocations", testing.AllocsPerRun(1000, func() { handler.ServeHTTP(w, r) }), 0))
	s.want(breaker.Stats{Successes: 1001})
}
