package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// misbehave does as its path says, and tells arrived of each call that it leaves waiting.
func misbehave(arrived chan<- struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		raw := func(text string) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
		switch r.URL.Path {
		case "/wait":
			arrived <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case "/garbage":
			raw(secret + "\r\n\r\n")
		case "/break":
			raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n" + secret + "\r\n")
		case "/surplus":
			raw("HTTP/1.1 204 No Content\r\n\r\n" + secret)
		default:
			status, _ := strconv.Atoi(r.URL.Path[1:])
			w.WriteHeader(status)
		}
	}
}

func TestOnlyTheUpstreamsFaultsCount(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{}, 10)
	upstream := serve(t, misbehave(arrived))
	s := start(t, never, "--route", "pay="+upstream.URL, "--route", "gone=http://"+lab.FreeAddr(t)+",breaker=pay", "--route", "brisk="+upstream.URL+",breaker=pay,timeout=100ms")

	for status, outcome := range map[int]string{200: success, 404: success, 429: success, 500: failure, 503: failure} {
		s.wantOutcome(fmt.Sprint("HTTP ", status), outcome, func() { want(t, "the status", s.get(fmt.Sprint("/pay/", status)).status, status) })
	}
	s.wantOutcome("bytes after a response", success, func() { s.get("/pay/surplus") })
	s.wantOutcome("a refused connection", failure, func() {
		a := s.get("/gone/?token=" + secret)
		wantError(t, a, http.StatusBadGateway, "UpstreamFailed")
		wantIn(t, a.body, "connection refused")
	})
	s.wantOutcome("a malformed response", failure, func() {
		a := s.get("/pay/garbage")
		wantError(t, a, http.StatusBadGateway, "UpstreamFailed")
		want(t, "quoting the upstream", strings.Contains(a.body, secret), false)
	})
	s.wantOutcome("a body that breaks off", failure, func() {
		rest := dial(t, s.Addr, "GET /pay/break HTTP/1.1\r\nHost: x\r\n\r\n").rest()
		want(t, "the caller seeing a clean end", strings.HasSuffix(rest, "0\r\n\r\n"), false)
	})
	s.wantOutcome("a caller that hangs up", ignored, func() {
		w := dial(t, s.Addr, "GET /pay/wait HTTP/1.1\r\nHost: x\r\n\r\n")
		await(t, "the call", arrived)
		lab.Must(t, w.Close())
	})
	s.wantOutcome("an abandoned upload", ignored, func() {
		w := dial(t, s.Addr, "POST /pay/wait HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\nsome")
		await(t, "the call", arrived)
		lab.Must(t, w.Close())
	})
	s.wantOutcome("a malformed upload", ignored, func() {
		w := dial(t, s.Addr, "POST /pay/wait HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
		await(t, "the call", arrived)
		w.write(secret + "\r\n")
		wantError(t, w.answer(), http.StatusBadRequest, "BadRequest")
	})
	s.wantOutcome("the route's timeout", failure, func() { wantError(t, s.get("/brisk/wait"), http.StatusGatewayTimeout, "UpstreamTimeout") })
	want(t, "the errors counted", s.metric(`signalbox_proxy_errors_total{code="UpstreamFailed"}`), 2)

	s.resource.Edit(func(spec *circuit.Spec) { spec.FailOn.HTTPStatus = "404" })
	lab.Eventually(t, func() error {
		before := s.counts()[failure]
		s.get("/pay/404")
		return lab.Equal("the failures that a 404 adds under failOn", s.counts()[failure]-before, 1)
	})
}

func TestATimeoutSparesLongUploadsAndStreams(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.(http.Flusher).Flush()
		time.Sleep(timeout * 3 / 2)
		if _, _ = w.Write(body); len(body) == 0 {
			panic(http.ErrAbortHandler)
		}
	}).URL+",timeout="+timeout.String())
	s.wantOutcome("a long exchange", success, func() {
		w := dial(t, s.Addr, "POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\na")
		time.Sleep(timeout * 3 / 2)
		w.write("b")
		want(t, "the echo", w.answer().body, "ab")
	})
	s.wantOutcome("a stream that breaks after the timeout", failure, func() { dial(t, s.Addr, "GET /pay HTTP/1.1\r\nHost: x\r\n\r\n").rest() })
}

func TestARejectionIsToldFromTheUpstreamsOwn503(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := start(t, inARow(2), "--route", "pay="+serve(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Signalbox-Rejected", "Tripped") // as if it passed on the answer of a sidecar of its own
		w.Header().Set("Signalbox-Error", "NoRoute")
		w.WriteHeader(http.StatusServiceUnavailable)
	}).URL)
	for range 2 {
		a := s.get("/pay")
		want(t, "the upstream's own", fmt.Sprint(a.status, a.header["Signalbox-Rejected"], a.header["Signalbox-Error"]), "503 [] []")
	}
	lab.Eventually(t, func() error { return lab.Equal("the cause", s.get("/pay").header.Get("Signalbox-Rejected"), "Tripped") })
	a := s.get("/pay")
	wait, err := strconv.Atoi(a.header.Get("Retry-After"))
	lab.Must(t, err)
	want(t, "Retry-After being the rest of the hour", wait > 3500 && wait <= 3601, true)
	want(t, "the rejection", fmt.Sprint(a.status, " ", a.header.Get("Content-Type"), " ", a.body), fmt.Sprintf(`503 application/problem+json `+
		`{"title":"Service Unavailable","status":503,"detail":"circuit breaker default/pay is open","code":"Rejected","breaker":"default/pay","cause":"Tripped","retryAfterSeconds":%d}`+"\n", wait))

	// Python's client sends all of a body before it reads. The connection is good afterwards.
	const size = 16 << 20
	w := dial(t, s.Addr, fmt.Sprintf("POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size)))
	want(t, "the answer to a large upload", w.answer().header.Get("Signalbox-Rejected"), "Tripped")
	w.write("POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n")
	want(t, "the answer to one that has not begun", w.answer().header.Get("Signalbox-Rejected"), "Tripped")
	want(t, "the calls that reached the upstream", calls.Load(), 2)

	s.resource.Edit(func(spec *circuit.Spec) { spec.Lock = &circuit.Lock{Color: circuit.Red, Reason: "for the owners"} })
	lab.Eventually(t, func() error { return lab.Equal("the cause", s.get("/pay").header.Get("Signalbox-Rejected"), "Locked") })
	want(t, "showing the lock's reason", strings.Contains(s.get("/pay").body, "owners"), false)
}

// With no timeout on the route, callers that give up are all that the proxy sees.
func TestAnAutomaticBreakerFindsAHangFromCallersThatHangUp(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	s := start(t, circuit.Spec{}, "--route", "pay="+serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if hung.Load() {
			<-r.Context().Done()
		}
	}).URL)
	for begun := time.Now(); time.Since(begun) < 5*time.Second; time.Sleep(10 * time.Millisecond) {
		s.get("/pay") // so that it learns the usual latency
	}
	hung.Store(true)
	go func() {
		for tick := time.Tick(10 * time.Millisecond); t.Context().Err() == nil; <-tick {
			go func() {
				impatient := http.Client{Transport: s.client.Transport, Timeout: time.Second / 2}
				if response, err := impatient.Get(s.URL + "/pay"); err == nil {
					_ = response.Body.Close()
				}
			}()
		}
	}()
	lab.Eventually(t, func() error { return lab.Equal("having tripped", s.resource.State().Trips > 0, true) })
}
