// Package proxy_test runs the signalbox-proxy program against servers of its own, on loopback.
package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// secret is put wherever a log must not look.
const secret = "hunter2"

// never is the rule of a breaker that only counts.
var never = lab.Spec(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 1000}})

// inARow trips on the nth failure in a row, and stays Red for an hour.
func inARow(n int) circuit.Spec {
	return lab.Spec(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: n}, Recovery: breaker.Recovery{CoolOff: time.Hour}})
}

// site is a proxy on a Redis that has the breaker "pay".
type site struct {
	*lab.Sidecar
	t        *testing.T
	resource *lab.Resource
	client   *http.Client
}

// start also checks, when the test ends, that the log has no secret and no panic.
func start(t *testing.T, spec circuit.Spec, args ...string) *site {
	t.Helper()
	redis := lab.StartRedis(t)
	s := &site{t: t, resource: lab.Define(t, lab.OpenStore(t, redis.URL()), "pay", spec)}
	s.Sidecar = lab.StartSidecar(t, program(t), redis.URL(), nil, append(args, "--log-level", "debug")...)
	transport := &http.Transport{DisableCompression: true}
	s.client = &http.Client{Transport: transport, Timeout: lab.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		if log := s.Output.String(); strings.Contains(log, secret) || strings.Contains(log, "panic") || strings.Contains(log, "DATA RACE") {
			t.Errorf("the log is:\n%s", log)
		}
	})
	return s
}

func program(t *testing.T) string { return kubelab.Build(t, "signalbox-proxy") }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// answer is a response that has been read.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
}

func read(t *testing.T, response *http.Response) answer {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	lab.Must(t, err)
	return answer{response.StatusCode, response.Header, response.Trailer, string(body)}
}

func (s *site) request(method, path string, body io.Reader, headers ...string) *http.Request {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body)
	lab.Must(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

func (s *site) send(request *http.Request) answer {
	s.t.Helper()
	response, err := s.client.Do(request)
	lab.Must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	return read(s.t, response)
}

func (s *site) get(path string, headers ...string) answer {
	s.t.Helper()
	return s.send(s.request(http.MethodGet, path, nil, headers...))
}

// wire is a connection for requests that net/http would not send.
type wire struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func dial(t *testing.T, addr, text string) *wire {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	lab.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	lab.Must(t, conn.SetDeadline(time.Now().Add(lab.Patience)))
	w := &wire{conn, t, bufio.NewReader(conn)}
	w.write(text)
	return w
}

func (w *wire) write(text string) {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	lab.Must(w.t, err)
}

func (w *wire) answer() answer {
	w.t.Helper()
	response, err := http.ReadResponse(w.reader, nil)
	lab.Must(w.t, err)
	defer func() { _ = response.Body.Close() }()
	return read(w.t, response)
}

// rest returns all that comes until the proxy closes the connection.
func (w *wire) rest() string {
	w.t.Helper()
	rest, err := io.ReadAll(w.reader)
	if timed, ok := err.(net.Error); ok && timed.Timeout() { //nolint:errorlint // it is not wrapped
		w.t.Fatalf("the connection stays open, after %q", rest)
	}
	return string(rest)
}

// metric returns a series of the proxy's, or 0 if it has none of that name.
func (s *site) metric(series string) int {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(s.get("/_signalbox/metrics").body)
	if match == nil {
		return 0
	}
	value, err := strconv.ParseFloat(match[1], 64)
	lab.Must(s.t, err)
	return int(value)
}

// The outcomes, as the metrics label them.
const success, failure, ignored = "success", "failure", "ignored"

func (s *site) counts() map[string]int {
	counts := make(map[string]int)
	for _, outcome := range []string{success, failure, ignored} {
		counts[outcome] = s.metric(`signalbox_client_calls_total{breaker="default/pay",outcome="` + outcome + `"}`)
	}
	return counts
}

// wantOutcome checks that what is done counts as one call of "pay", with that outcome.
func (s *site) wantOutcome(what, outcome string, do func()) {
	s.t.Helper()
	wanted := s.counts()
	wanted[outcome]++
	do()
	lab.Eventually(s.t, func() error { return lab.Equal("the count after "+what, fmt.Sprint(s.counts()), fmt.Sprint(wanted)) })
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	lab.Must(t, lab.Equal(what, got, wanted))
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %q", part, text)
		}
	}
}

// wantError checks that an answer is an error of the proxy's own.
func wantError(t *testing.T, a answer, status int, code string) {
	t.Helper()
	want(t, "the answer "+a.body, fmt.Sprint(a.status, a.header["Signalbox-Error"], a.header["Signalbox-Rejected"]), fmt.Sprint(status, []string{code}, []string{}))
	want(t, "its type", a.header.Get("Content-Type"), "application/problem+json")
}

func await[V any](t *testing.T, what string, c <-chan V) (value V) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(lab.Patience):
		t.Fatalf("still waiting for %s", what)
	}
	return value
}

// awaitLastFailure waits until Redis has a class as that of the newest failure.
func (s *site) awaitLastFailure(class string) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		fleet, _ := s.resource.Fleet()
		return lab.Equal("the last failure", fleet.Totals.LastFailure.Class, class)
	})
}
