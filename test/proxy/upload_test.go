package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// overBuffers is more than the sockets between a caller and its upstream hold.
const overBuffers = 64 << 20

// post sends all of a body before anything is read, as Python's client does.
func post(t *testing.T, addr, path string, size int) *wire {
	t.Helper()
	w := dial(t, addr, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", path, size))
	piece := strings.Repeat("x", 1<<20)
	for ; size > 0; size -= len(piece) {
		w.write(piece[:min(size, len(piece))])
	}
	return w
}

func TestAnUpstreamThatStopsReadingAnUploadTimesOut(t *testing.T) {
	t.Parallel()
	frozen := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	secure, ca := serveTLS(t, frozen)
	s := start(t, never, "--route", "pay="+serve(t, frozen).URL+",timeout=2s", "--route", "h2="+secure.URL+",breaker=pay,timeout=2s,ca="+ca)
	const window = 1 << 20 // of the HTTP/2 server
	for _, c := range []struct {
		what, path string
		size       int
	}{{"HTTP/1.1", "/pay", overBuffers}, {"a last piece that is not taken", "/h2", window + 1}, {"HTTP/2", "/h2", 4 * window}} {
		s.wantOutcome(c.what, failure, func() {
			wantError(t, post(t, s.Addr, c.path, c.size).answer(), http.StatusGatewayTimeout, "UpstreamTimeout")
		})
	}
	s.awaitLastFailure("timeout")
}

func TestATimeoutSparesAnUploadThatIsLeftUnreadOnceItIsAnswered(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		_ = controller.EnableFullDuplex()
		_ = controller.Flush()
		time.Sleep(timeout * 3 / 2)
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(w, n)
	}).URL+",timeout="+timeout.String())
	s.wantOutcome("a pause", success, func() {
		want(t, "the bytes that arrived", post(t, s.Addr, "/pay", overBuffers).answer().body, fmt.Sprint(overBuffers))
	})
}

func TestAnEarlyRefusalOfALargeUploadReachesItsCaller(t *testing.T) {
	t.Parallel()
	// Like nginx, it answers at once and then throws the upload away.
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\n"+map[string]string{
			"/sized": "Content-Length: 2\r\n\r\nno", "/chunked": "Transfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n",
		}[r.URL.Path])
		_, _ = io.Copy(io.Discard, conn)
	}).URL)
	for _, path := range []string{"/pay/sized", "/pay/chunked"} {
		a := post(t, s.Addr, path, overBuffers).answer()
		want(t, "the answer", fmt.Sprint(a.status, " ", a.body), "413 no")

		// curl stops sending when it is refused, and waits for the end of the answer.
		w := dial(t, s.Addr, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", path, overBuffers, make([]byte, 8<<10)))
		want(t, "the answer to a caller that stops", w.answer().body, "no")
		want(t, "what follows", w.rest(), "")
	}
}

func TestARequestsTrailersPassHoweverItIsFramed(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, string(body)+r.Trailer.Get("Checksum"))
	}).URL)
	t.Run("unannounced", func(t *testing.T) {
		w := dial(t, s.Addr, "POST /pay HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none \r\n0\r\nChecksum: abc\r\n\r\n")
		want(t, "the echo", w.answer().body, "one abc")
	})
	t.Run("in HTTP/2 with a length", func(t *testing.T) {
		request := s.request(http.MethodPost, "/pay", strings.NewReader("one "))
		request.Trailer = http.Header{"Checksum": {"abc"}}
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		response, err := transport.RoundTrip(request)
		lab.Must(t, err)
		defer func() { _ = response.Body.Close() }()
		want(t, "the echo", read(t, response).body, "one abc")
	})
}
