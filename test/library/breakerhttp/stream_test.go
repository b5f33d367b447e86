package breakerhttp_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

// serveStreams adds handlers that send a first event, and then go on in each way.
func (s *site) serveStreams() {
	event := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, "data: x\n\n")
		w.(http.Flusher).Flush()
	}
	s.mux.HandleFunc("/breaks", func(w http.ResponseWriter, _ *http.Request) {
		event(w)
		panic(http.ErrAbortHandler)
	})
	s.mux.HandleFunc("/stalls", func(w http.ResponseWriter, r *http.Request) {
		event(w)
		<-r.Context().Done()
	})
	s.mux.HandleFunc("/never-ends", func(w http.ResponseWriter, r *http.Request) {
		event(w)
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // a clean end may still reach a client that is hanging up
	})
	s.mux.HandleFunc("/copies-a-stall", func(w http.ResponseWriter, r *http.Request) {
		source, feed := io.Pipe()
		context.AfterFunc(r.Context(), func() { feed.CloseWithError(r.Context().Err()) })
		event(w)
		_, _ = io.Copy(w, source)
	})
	s.mux.HandleFunc("/flows", func(w http.ResponseWriter, r *http.Request) {
		for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			event(w)
		}
	})
}

// open returns a stream whose first event has been read.
func (s *site) open(ctx context.Context, path string) io.ReadCloser {
	s.t.Helper()
	response, err := s.http.Do(s.request(ctx, path, nil))
	lab.Must(s.t, err)
	_, err = io.ReadFull(response.Body, make([]byte, len("data: x\n\n")))
	lab.Must(s.t, err)
	return response.Body
}

func TestBodyEndsItsCall(t *testing.T) {
	t.Parallel()
	drain := func(body io.ReadCloser) { _, _ = io.Copy(io.Discard, body) }
	for name, c := range map[string]struct {
		call  func(*testing.T, *site)
		want  breaker.Stats
		class string
	}{
		"it stalls until the deadline": {func(t *testing.T, s *site) { drain(s.open(within(t, soon), "/stalls")) }, failure, "timeout"},
		"it stalls until Client.Timeout": {func(t *testing.T, s *site) {
			s.http.Timeout = soon
			drain(s.open(t.Context(), "/stalls"))
		}, failure, "timeout"},
		"the caller says that it stalled": {func(t *testing.T, s *site) {
			ctx, cancel := context.WithCancelCause(t.Context())
			body := s.open(ctx, "/stalls")
			cancel(breaker.ErrStalled)
			drain(body)
		}, failure, "stalled"},
		"it still flows at the deadline": {func(t *testing.T, s *site) { drain(s.open(within(t, 3*soon), "/flows")) }, ignored, ""},
		"the caller reads on too late": {func(t *testing.T, s *site) {
			ctx := within(t, soon)
			body := s.open(ctx, "/never-ends")
			<-ctx.Done()
			drain(body)
		}, ignored, ""},
		"the caller cancels it": {func(t *testing.T, s *site) {
			ctx, cancel := context.WithCancel(t.Context())
			body := s.open(ctx, "/stalls")
			cancel()
			drain(body)
		}, success, ""},
		"the caller closes it during a read": {func(t *testing.T, s *site) {
			body := s.open(t.Context(), "/stalls")
			time.AfterFunc(10*time.Millisecond, func() { _ = body.Close() })
			drain(body)
			_ = body.Close()
		}, success, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothVersions(t, func(t *testing.T, at end) {
				s := newSite(t, at)
				s.serveStreams()
				c.call(t, s)
				lab.Eventually(t, s.counted(c.want))
				s.wantClass(c.class)
			})
		})
	}
}

func TestBodiesThatBreakOffMakeAStreak(t *testing.T) {
	for class, at := range map[string]end{"connection closed": overTLS(false), "HTTP/2 stream reset": overTLS(true), "panic": atServer} {
		s := newSite(t, at)
		s.serveStreams()
		for range 3 {
			if _, err := s.fetch(t.Context(), "/breaks"); err == nil {
				t.Fatal("the caller got no error")
			}
		}
		s.want(breaker.Stats{Failures: 3, Color: breaker.Red})
		s.wantClass(class)
	}
}

func TestLongStreamIsNotSlowAndHoldsNoProbeSlot(t *testing.T) {
	anySlowCall := breaker.WithConfig(breaker.Config{
		Trip:     breaker.Trip{SlowCallRate: breaker.SlowCallRate{Percent: 1, SlowerThan: time.Second, MinimumCalls: 1}},
		Recovery: breaker.Recovery{CoolOff: time.Minute},
	})
	bothEnds(t, func(t *testing.T, at end) {
		for _, color := range []breaker.Color{breaker.Green, breaker.Yellow} {
			s := newSite(t, at, anySlowCall)
			s.serveStreams()
			s.client.Force(s.Breaker, color)
			body := s.open(t.Context(), "/stalls")
			lab.Must(t, lab.Equal("the color while it is open", s.Color(), breaker.Green))
			s.client.Advance(time.Hour)
			lab.Must(t, body.Close())
			lab.Eventually(t, s.counted(success))
		}

		s := newSite(t, at, anySlowCall)
		s.mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
			s.client.Advance(2 * time.Second)
			_, _ = io.WriteString(w, "at last")
		})
		s.get("/late")
		s.want(breaker.Stats{Successes: 1, Color: breaker.Red})
	})
}

func TestProbeWhoseBodyBreaksIsAFailureOfTheNewGreen(t *testing.T) {
	bothEnds(t, func(t *testing.T, at end) {
		s := newSite(t, at)
		s.serveStreams()
		s.client.Force(s.Breaker, breaker.Yellow)
		for range 3 {
			_, _ = s.fetch(t.Context(), "/breaks")
		}
		s.want(breaker.Stats{Successes: 1, Failures: 3, Color: breaker.Red})
	})
}

func TestBodyThatIsNeverClosedIsCollected(t *testing.T) {
	s := newSite(t, atClient)
	var inner weak.Pointer[requestBody]
	transport := breakerhttp.NewTransport(roundTripFunc(func(*http.Request) (*http.Response, error) {
		body := &requestBody{Reader: strings.NewReader("unread")}
		inner = weak.Make(body)
		return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: body}, nil
	}), s.pick)
	for _, color := range []breaker.Color{breaker.Green, breaker.Yellow} {
		s.client.Force(s.Breaker, color)
		_, err := transport.RoundTrip(s.request(within(t, time.Hour), "/", nil)) //nolint:bodyclose // that is the test
		lab.Must(t, err)
		lab.Eventually(t, func() error {
			runtime.GC()
			return lab.Equal("the body", inner.Value(), nil)
		})
		lab.Must(t, lab.Equal("the color", s.Color(), breaker.Green))
	}
}

func TestUpgradedConnectionStaysWritable(t *testing.T) {
	s := newSite(t, atClient)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", "echo")
		w.WriteHeader(http.StatusSwitchingProtocols)
	})
	response, err := s.http.Get(s.server.URL)
	lab.Must(t, err)
	_, writable := response.Body.(io.Writer)
	s.want(success)
	lab.Must(t, errors.Join(lab.Equal("being writable", writable, true), response.Body.Close()))
}

// atServerWith puts the breaker at the server, inside other middleware.
func atServerWith(outer func(http.Handler) http.Handler) end {
	return func(s *site) {
		s.server.Config.Handler = outer(breakerhttp.Middleware(s.picked)(s.mux))
		s.server.Start()
		s.http = s.server.Client()
	}
}

func TestHandlersStreamAtItsDeadlineFailsOnlyIfItStalled(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]breaker.Stats{"/stalls": failure, "/copies-a-stall": failure, "/flows": ignored} {
		s := newSite(t, atServerWith(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx, cancel := context.WithTimeout(r.Context(), 3*soon)
				defer cancel()
				next.ServeHTTP(w, r.WithContext(ctx))
			})
		}))
		s.serveStreams()
		s.get(path)
		s.want(want)
	}
}

func TestHandlerIsNotBlamedForItsRequestsBody(t *testing.T) {
	s := newSite(t, atServerWith(func(next http.Handler) http.Handler { return http.MaxBytesHandler(next, 10) }))
	s.mux.HandleFunc("/", swallow)
	for _, rest := range []string{"Content-Length: 11\r\n\r\neleven byte", "Transfer-Encoding: chunked\r\n\r\nzz\r\n"} {
		conn, err := net.Dial("tcp", s.server.Listener.Addr().String())
		lab.Must(t, err)
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: shop\r\n"+rest)
		line, err := bufio.NewReader(conn).ReadString('\n')
		lab.Must(t, errors.Join(err, conn.Close(), lab.Equal("the answer", line, "HTTP/1.1 500 Internal Server Error\r\n")))
	}
	s.want(breaker.Stats{Ignored: 2})
	lab.Must(t, s.send(s.request(t.Context(), "/status/500", strings.NewReader("order"))))
	s.want(breaker.Stats{Ignored: 2, Failures: 1})
}

func TestHandlerIsNotBlamedForASlowUploadOrAClientThatLeavesItsStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, atServer)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(soon))
		swallow(w, r)
	})
	_ = s.send(s.request(within(t, lab.Patience), "/", drip(10*time.Millisecond)))
	lab.Eventually(t, s.counted(ignored))

	s = newSite(t, atServer)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { // as httputil.ReverseProxy does
		_, _ = io.Copy(w, rand.Reader)
		panic(http.ErrAbortHandler)
	})
	lab.Must(t, s.open(t.Context(), "/").Close())
	lab.Eventually(t, s.counted(ignored))
}

func TestMaxBytesReaderStillClosesTheConnection(t *testing.T) {
	s := newSite(t, atServer)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 10)); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	for size, closes := range map[int]bool{1: false, 10: false, 11: true, 5000: true} {
		response, err := s.http.Post(s.server.URL, "text/plain", strings.NewReader(strings.Repeat("a", size)))
		lab.Must(t, err)
		_ = response.Body.Close()
		if response.Close != closes {
			t.Errorf("%d bytes: closing is %v", size, response.Close)
		}
	}
}

func TestOuterMiddlewareStillSeesThePatternAndTheForm(t *testing.T) {
	s := newSite(t, atServer)
	s.mux.HandleFunc("POST /orders/{id}", func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseForm() })
	request := httptest.NewRequest(http.MethodPost, "/orders/7", strings.NewReader("item=tea"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	breakerhttp.Middleware(s.pick)(s.mux).ServeHTTP(httptest.NewRecorder(), request)
	lab.Must(t, lab.Equal("the pattern and the item", request.Pattern+" "+request.PostForm.Get("item"), "POST /orders/{id} tea"))
}
