package breakerhttp_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

var (
	success = breaker.Stats{Successes: 1}
	failure = breaker.Stats{Failures: 1}
	ignored = breaker.Stats{Ignored: 1}
)

// soon is a deadline that a test waits out, long enough for a busy machine to have
// got the call under way.
const soon = 500 * time.Millisecond

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// overTLS puts the breaker at a client that is already connected.
func overTLS(http2 bool) end {
	return func(s *site) {
		s.server.EnableHTTP2 = http2
		s.server.StartTLS()
		response, err := s.server.Client().Get(s.server.URL + "/status/204")
		lab.Must(s.t, err)
		_ = response.Body.Close()
		s.http = &http.Client{Transport: breakerhttp.NewTransport(s.server.Client().Transport, s.picked)}
	}
}

func bothVersions(t *testing.T, test func(*testing.T, end)) {
	for name, at := range map[string]end{"HTTP1": overTLS(false), "HTTP2": overTLS(true)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, at)
		})
	}
}

func (s *site) request(ctx context.Context, path string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+path, body)
	lab.Must(s.t, err)
	return request
}

// send reads and closes the response, if there is one.
func (s *site) send(request *http.Request) error {
	response, err := s.http.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}

func (s *site) wantClass(class string) {
	s.t.Helper()
	lab.Must(s.t, lab.Equal("the last failure", s.Metadata().LastFailure, class))
}

// swallow is a careless handler: it blames itself for a body that it cannot read.
func swallow(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// drip is a body that gives a byte after each pause, for ever.
type drip time.Duration

func (d drip) Read(p []byte) (int, error) {
	time.Sleep(time.Duration(d))
	return copy(p, "x"), nil
}

func TestRequestThatCannotBeSentAsItIsIsIgnored(t *testing.T) {
	streamed := func(r *http.Request, body io.Reader, length int64) {
		r.Body, r.ContentLength = io.NopCloser(body), length
	}
	for name, spoil := range map[string]func(*http.Request){
		"a newline in a header":    func(r *http.Request) { r.Header.Set("X-Name", "a\nb") },
		"a space in a header name": func(r *http.Request) { r.Header.Set("X Name", "a") },
		"no headers":               func(r *http.Request) { r.Header = nil },
		"a newline in a trailer":   func(r *http.Request) { r.Trailer = http.Header{"X-Sum": {"a\nb"}} },
		"a forbidden trailer": func(r *http.Request) {
			streamed(r, strings.NewReader("abc"), -1)
			r.Trailer = http.Header{"Content-Length": {"3"}}
		},
		"another scheme":        func(r *http.Request) { r.URL.Scheme = "ftp" },
		"no host":               func(r *http.Request) { r.URL.Host = "" },
		"no such port":          func(r *http.Request) { r.URL.Host = "127.0.0.1:99999" },
		"a body that fails":     func(r *http.Request) { streamed(r, iotest.ErrReader(io.ErrUnexpectedEOF), -1) },
		"a body that times out": func(r *http.Request) { streamed(r, iotest.ErrReader(os.ErrDeadlineExceeded), 5) },
		"a body too short":      func(r *http.Request) { streamed(r, strings.NewReader("abc"), 5) },
		"a body too long":       func(r *http.Request) { streamed(r, strings.NewReader(strings.Repeat("a", 100)), 50) },
		"a body over its limit": func(r *http.Request) {
			streamed(r, http.MaxBytesReader(nil, io.NopCloser(strings.NewReader("eleven byte")), 10), 11)
		},
		"a file that cannot be read": func(r *http.Request) { r.Body, _ = os.Open(".") },
	} {
		t.Run(name, func(t *testing.T) {
			bothVersions(t, func(t *testing.T, at end) {
				s := newSite(t, at)
				s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
					if _, err := io.Copy(io.Discard, r.Body); err != nil {
						w.WriteHeader(http.StatusInternalServerError)
						return
					}
					<-r.Context().Done()
				})
				request := s.request(within(t, lab.Patience), "/", nil)
				spoil(request)
				err := s.send(request)
				if got := s.Stats(); got != ignored {
					t.Errorf("%v was counted as %+v", err, got)
				}
			})
		})
	}
}

func TestRequestThatOnlyOneVersionRefusesIsIgnored(t *testing.T) {
	for name, c := range map[string]struct {
		http2 bool
		spoil func(*http.Request)
	}{
		"a control character in the URL": {false, func(r *http.Request) { r.URL.RawQuery = "a\x01" }},
		"a bad method":                   {false, func(r *http.Request) { r.Method = "GET IT" }},
		"a length with no body":          {false, func(r *http.Request) { r.ContentLength = 5 }},
		"a Connection header":            {true, func(r *http.Request) { r.Header.Set("Connection", "x") }},
		"a bad Host":                     {true, func(r *http.Request) { r.Host = "a b" }},
		"a relative path":                {true, func(r *http.Request) { r.URL.Opaque = "x" }},
		"headers over the limit":         {true, func(r *http.Request) { r.Header.Set("Cookie", strings.Repeat("a", 2<<20)) }},
	} {
		s := newSite(t, overTLS(c.http2))
		request := s.request(t.Context(), "/status/200", nil)
		c.spoil(request)
		err := s.send(request)
		if got := s.Stats(); got != ignored {
			t.Errorf("%s: %v was counted as %+v", name, err, got)
		}
	}
}

func TestSlowUploadIsTheCallersAndAHangAfterAnUploadIsNot(t *testing.T) {
	t.Parallel()
	bothVersions(t, func(t *testing.T, at end) {
		s := newSite(t, at)
		s.mux.HandleFunc("/swallow", swallow)
		s.mux.HandleFunc("/impatient", func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(soon))
			swallow(w, r)
		})
		s.mux.HandleFunc("/swallow-and-hang", func(w http.ResponseWriter, r *http.Request) {
			swallow(w, r)
			<-r.Context().Done()
		})
		_ = s.send(s.request(within(t, soon), "/swallow", drip(10*time.Millisecond)))
		_ = s.send(s.request(t.Context(), "/impatient", drip(10*time.Millisecond)))
		s.want(breaker.Stats{Ignored: 2})
		_ = s.send(s.request(within(t, soon), "/swallow-and-hang", io.MultiReader(strings.NewReader("order"))))
		s.want(breaker.Stats{Ignored: 2, Failures: 1})
		s.wantClass("timeout")
	})
}

func TestUploadIsBlamedByWhereTheTimeWentEvenBetweenTwoReads(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		reads int
		work  time.Duration
		want  breaker.Stats
	}{{50, 0, ignored}, {1, 2 * soon, failure}} {
		for _, err := range []error{nil, context.DeadlineExceeded} {
			s := newSite(t, atClient)
			s.http = &http.Client{Transport: breakerhttp.NewTransport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				for range c.reads {
					_, _ = r.Body.Read(make([]byte, 512))
				}
				if time.Sleep(c.work); err != nil {
					return nil, err
				}
				return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
			}), s.pick)}
			_ = s.send(s.request(t.Context(), "/", drip(10*time.Millisecond)))
			s.want(c.want)
		}
	}
}

// atRawServer puts the breaker at a client whose server is serve, once a request's
// headers have come.
func atRawServer(serve func(*net.TCPConn)) end {
	return func(s *site) {
		listener := s.server.Listener
		s.server.URL = "http://" + listener.Addr().String()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = http.ReadRequest(bufio.NewReader(conn))
				serve(conn.(*net.TCPConn))
				_ = conn.Close()
			}
		}()
		s.http = &http.Client{Transport: breakerhttp.NewTransport(&http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 4096}, s.picked)}
	}
}

func says(response string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) { _, _ = io.WriteString(conn, response) }
}

func resets(conn *net.TCPConn) { _ = conn.SetLinger(0) }

func TestEachFaultOfAServerIsAFailureInPlainWords(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, c := range []struct {
		class string
		serve func(*net.TCPConn)
	}{
		{"connection closed", says("")},
		{"connection reset", resets},
		{"malformed response", says("SSH-2.0-OpenSSH\r\n\r\n")},
		{"malformed response", says(ok + "Content-Length: many\r\n\r\n")},
		{"response headers too large", says(ok + "X-Big: " + strings.Repeat("a", 8000) + "\r\n\r\n")},
		{"connection closed", says(ok + "Content-Length: 10\r\n\r\nhalf")},
		{"connection closed", says(ok + "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")},
		{"malformed response", says(ok + "Transfer-Encoding: chunked\r\n\r\nzz\r\n")},
		{"malformed response", says(ok + "Content-Encoding: gzip\r\n\r\nthis is not compressed")},
		{"HTTP 600", says("HTTP/1.1 600 What\r\n\r\n")},
	} {
		s := newSite(t, atRawServer(c.serve))
		_, err := s.fetch(t.Context(), "/")
		if got, class := s.Stats(), s.Metadata().LastFailure; got != failure || class != c.class {
			t.Errorf("%v was counted as %+v, %q; want %q", err, got, class, c.class)
		}
	}
}

func TestEachFailureToConnectIsAFailureInPlainWords(t *testing.T) {
	noDNS := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, lab.ErrDown }}
	for class, prepare := range map[string]func(*site) *http.Transport{
		"TLS certificate not valid": func(*site) *http.Transport { return &http.Transport{} },
		"TLS handshake failed": func(*site) *http.Transport {
			return &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}}
		},
		"DNS failure": func(s *site) *http.Transport {
			s.server.URL = "https://payments.invalid"
			return &http.Transport{DialContext: (&net.Dialer{Resolver: noDNS}).DialContext}
		},
		"timeout": func(s *site) *http.Transport {
			transport := s.server.Client().Transport.(*http.Transport).Clone()
			transport.ResponseHeaderTimeout = time.Millisecond
			return transport
		},
	} {
		s := newSite(t, overTLS(false))
		s.http.Transport = breakerhttp.NewTransport(prepare(s), s.pick)
		_, _ = s.fetch(t.Context(), "/hang")
		s.want(failure)
		s.wantClass(class)
	}
}

func TestHangUpIsNoEvidenceOnlyDuringALargeUpload(t *testing.T) {
	for size, want := range map[int]breaker.Stats{100: failure, 64 << 20: ignored} {
		s := newSite(t, atRawServer(resets))
		err := s.send(s.request(t.Context(), "/", bytes.NewReader(make([]byte, size))))
		lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", err), s.Stats(), want))
	}
}

func TestUploadLeavesTheCallersRequestAsItWas(t *testing.T) {
	s := newSite(t, atClient)
	body := &requestBody{Reader: strings.NewReader("order")}
	request := s.request(t.Context(), "/status/500", body)
	response, err := s.http.Transport.RoundTrip(request)
	lab.Must(t, err)
	lab.Must(t, errors.Join(response.Body.Close(), lab.Equal("the response's request", response.Request, request), lab.Equal[io.Reader]("the body", request.Body, body)))
	s.want(failure)
}

func TestFailOnAndClassifiersDecideAboutAnyStatus(t *testing.T) {
	failOn := func(list string) breaker.Option {
		return breaker.WithConfig(breaker.Config{Trip: breaker.Trip{Failures: 100}, FailOn: breaker.FailOn{HTTPStatus: list}})
	}
	always := func(outcome breaker.Outcome) breaker.Option {
		return breaker.WithClassifier(func(err error) breaker.Outcome {
			_ = err.(breakerhttp.StatusError) //nolint:errorlint // it must not be wrapped
			return outcome
		})
	}
	statuses := []int{200, 304, 404, 429, 500, 503}
	for name, c := range map[string]struct {
		option breaker.Option
		want   string // of each status: Success, Failure or Ignored
	}{
		"listed rules":      {failOn(""), "SSSSFF"},
		"automatic":         {breaker.WithConfig(breaker.Config{}), "SSSFFF"},
		"failOn 5xx, 429":   {failOn("5xx, 429"), "SSSFFF"},
		"failOn 4xx,503":    {failOn("4xx,503"), "SSFFSF"},
		"CountOnly":         {breaker.CountOnly(breakerhttp.StatusError(429)), "SSSFII"},
		"IgnoreErrors":      {breaker.IgnoreErrors(breakerhttp.StatusError(404), breakerhttp.StatusError(500)), "SSISIF"},
		"always a failure":  {always(breaker.Failure), "SFFFFF"},
		"always a success":  {always(breaker.Success), "SSSSSS"},
		"never any opinion": {always(breaker.Default), "SSSSFF"},
	} {
		t.Run(name, func(t *testing.T) {
			bothEnds(t, func(t *testing.T, at end) {
				for i, status := range statuses {
					s := newSite(t, at, c.option)
					s.get(fmt.Sprint("/status/", status))
					want := map[byte]breaker.Stats{'S': success, 'F': failure, 'I': ignored}[c.want[i]]
					lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", status), s.Stats(), want))
				}
			})
		})
	}
}
