package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

func TestTrailersFollowAnHTTP2ResponseOfKnownLength(t *testing.T) {
	t.Parallel()
	upstream, ca := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "4")
		w.Header().Set("Trailer", "Checksum")
		_, _ = io.WriteString(w, "one ")
		w.Header().Set("Checksum", "abc")
	}))
	s := start(t, never, "--route", "pay="+upstream.URL+",ca="+ca)
	a := s.get("/pay")
	want(t, "the body and its trailer", a.body+a.trailer.Get("Checksum"), "one abc")
	want(t, "the length that HEAD gives", s.send(s.request(http.MethodHead, "/pay", nil)).header.Get("Content-Length"), "4")
}

func TestAStatusArrivesThoughItsBodyNeverDoes(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", r.URL.RawQuery)
		w.WriteHeader(http.StatusCreated)
		w.(http.Flusher).Flush()
		if r.URL.Path == "/dies" {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	}).URL)
	t.Run("if the upstream dies", func(t *testing.T) {
		s.wantOutcome("a body that never begins", failure, func() {
			wantIn(t, dial(t, s.Addr, "GET /pay/dies?10 HTTP/1.1\r\nHost: x\r\n\r\n").rest(), "HTTP/1.1 201 Created\r\n", "Content-Length: 10\r\n")
		})
	})
	t.Run("at once if the body is large", func(t *testing.T) {
		line, err := dial(t, s.Addr, fmt.Sprintf("GET /pay/waits?%d HTTP/1.1\r\nHost: x\r\n\r\n", 2<<20)).reader.ReadString('\n')
		lab.Must(t, err)
		want(t, "the status", line, "HTTP/1.1 201 Created\r\n")
	})
}
