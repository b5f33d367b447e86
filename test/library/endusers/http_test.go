package endusers_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// serve speaks HTTP/1.1, and HTTP/2 without TLS.
func serve(t *testing.T, handler http.Handler, headerLimit int) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.Config.MaxHeaderBytes, server.Config.Protocols = quiet, headerLimit, new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func backend(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/refuse" { // without reading the body
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, backendBodyLimit)); err != nil {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	switch r.URL.Path {
	case "/think":
		time.Sleep(5 * time.Millisecond)
	case "/download":
		_, _ = w.Write(make([]byte, 1<<20))
	case "/events":
		for i := 0; i < 50 && r.Context().Err() == nil; i++ {
			_, _ = io.WriteString(w, "data: x\n\n")
			w.(http.Flusher).Flush()
			time.Sleep(time.Millisecond)
		}
	}
}

// limited is http.MaxBytesHandler, less its use of the ResponseWriter from the
// transport's goroutine, which races with the proxy's.
func limited(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		copied := *r
		copied.Body = http.MaxBytesReader(nil, r.Body, proxyBodyLimit)
		next.ServeHTTP(w, &copied)
	})
}

func TestNoHTTPRequestIsCountedAgainstAHealthyBackend(t *testing.T) {
	for front, encode := range map[string]func(*rand.Rand, request) []byte{"HTTP1": asHTTP1, "HTTP2": asHTTP2} {
		for _, back := range []string{"HTTP1", "HTTP2"} {
			t.Run(front+" to "+back, func(t *testing.T) {
				t.Parallel()
				atProxy, atBackend := watch(t, "proxy"), watch(t, "backend")
				origin := serve(t, breakerhttp.Middleware(breakerhttp.Fixed(atBackend))(http.HandlerFunc(backend)), backendHeaderLimit)
				target, err := url.Parse(origin.URL)
				lab.Must(t, err)
				transport := &http.Transport{Protocols: new(http.Protocols)}
				transport.Protocols.SetHTTP1(back == "HTTP1")
				transport.Protocols.SetUnencryptedHTTP2(back == "HTTP2")
				defer transport.CloseIdleConnections()
				// Until an HTTP/2 server has said what its limit is, one request's headers can
				// end the connection for all.
				greeting, err := (&http.Client{Transport: transport}).Get(origin.URL)
				lab.Must(t, err)
				lab.Must(t, greeting.Body.Close())
				proxy := serve(t, limited(&httputil.ReverseProxy{
					Rewrite: func(r *httputil.ProxyRequest) {
						r.SetURL(target)
						r.Out.Host = r.In.Host
					},
					Transport: breakerhttp.NewTransport(transport, breakerhttp.Fixed(atProxy)),
					ErrorLog:  quiet,
				}), proxyHeaderLimit)

				crowd(func(r *rand.Rand) { deliver(t, r, proxy.Listener.Addr().String(), encode(r, newRequest(r))) })
				proxy.Close() // which waits for its handlers
				wantNoFailure(t, atProxy)
				wantNoFailure(t, atBackend)
			})
		}
	}
}

type request struct {
	method, host, path string
	headers            [][2]string
	body               []byte
	// length is the Content-Length, or empty for none.
	length  string
	trailer [2]string
}

func newRequest(r *rand.Rand) request {
	q := request{
		method:  sometimes(r, "POST", "GET", "HEAD", "OPTIONS", "CONNECT", "PRI", "get it", "P\xffST"),
		host:    sometimes(r, "shop", "", "a b", "xn--\xff", "bücher.example", "[::1", "a:b:c", "user@shop"),
		path:    oneOf(r, "/", "/think", "/download", "/events", "/refuse") + sometimes(r, "", "%zz", "?a=%zz;b", "?a b", "/../..", "?\x7f", "#x", "\xff"),
		body:    make([]byte, bodySize(r)),
		trailer: sometimes(r, [2]string{}, [2]string{"x-sum", "1"}, [2]string{"content-length", "1"}, [2]string{"x-sum", "\x01"}),
	}
	q.length = oneOf(r, "", sometimes(r, strconv.Itoa(len(q.body)), strconv.Itoa(len(q.body)+7), strconv.Itoa(len(q.body)/2), "-1", "many"))
	for range r.IntN(3) {
		q.headers = append(q.headers, oneOf(r, [][2]string{
			{"accept", "*/*"}, {"x-name", "a\x01b"}, {"x name", "a"}, {"x-name", "\xff"}, {"x-name", " a "},
			{"expect", "100-continue"}, {"expect", "more"}, {"te", "gzip"}, {"te", "trailers"}, {"range", "bytes=9-1"},
			{"trailer", "x-sum"}, {"trailer", "a b"}, {"trailer", "content-length"}, {"transfer-encoding", "gzip"},
			{"connection", "upgrade"}, {"upgrade", "websocket"}, {"upgrade", "\xff"}, {"connection", "close"},
			{"cookie", strings.Repeat("a", backendHeaderLimit+r.IntN(4*backendHeaderLimit))},
			{"cookie", strings.Repeat("a=b; ", 1000)},
		}...))
	}
	return q
}

func asHTTP1(r *rand.Rand, q request) []byte {
	wire := fmt.Appendf(nil, "%s %s %s\r\nHost: %s\r\n", q.method, q.path, sometimes(r, "HTTP/1.1", "HTTP/1.0", "HTTP/9.9"), q.host)
	for _, header := range q.headers {
		wire = fmt.Appendf(wire, "%s: %s\r\n", header[0], header[1])
	}
	if q.length != "" {
		return fmt.Appendf(wire, "Content-Length: %s\r\n\r\n%s", q.length, q.body)
	}
	wire = append(wire, "Transfer-Encoding: chunked\r\n\r\n"...)
	for chunk := range slices.Chunk(q.body, 1<<15) {
		wire = fmt.Appendf(wire, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	wire = append(wire, sometimes(r, "0\r\n", "zz\r\n", "0\n", "ffffffffffffffffff\r\n")...)
	if q.trailer[0] != "" {
		wire = fmt.Appendf(wire, "%s: %s\r\n", q.trailer[0], q.trailer[1])
	}
	return append(wire, "\r\n"...)
}

// asHTTP2 heeds no flow control, which is one more way to be malformed.
func asHTTP2(r *rand.Rand, q request) []byte {
	const frameSize = 1 << 14
	wire := bytes.NewBufferString(http2.ClientPreface)
	framer := http2.NewFramer(wire, nil) // a Buffer's writes do not fail
	_ = framer.WriteSettings()
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	writeHeaders := func(last bool, fields ...[2]string) {
		block.Reset()
		for _, field := range fields {
			_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Next(frameSize), EndHeaders: block.Len() == 0, EndStream: last})
		for block.Len() > 0 {
			fragment := block.Next(frameSize)
			_ = framer.WriteContinuation(1, block.Len() == 0, fragment)
		}
	}
	fields := append([][2]string{{":method", q.method}, {":scheme", "http"}, {":authority", q.host}, {":path", q.path}}, q.headers...)
	if q.length != "" {
		fields = append(fields, [2]string{"content-length", q.length})
	}
	writeHeaders(false, fields...)
	for chunk := range slices.Chunk(q.body, frameSize) {
		_ = framer.WriteData(1, false, chunk)
	}
	switch {
	case r.IntN(8) == 0:
		_ = framer.WriteRSTStream(1, oneOf(r, http2.ErrCodeCancel, http2.ErrCodeInternal, http2.ErrCodeRefusedStream))
	case q.trailer[0] != "":
		writeHeaders(true, q.trailer)
	default:
		_ = framer.WriteData(1, true, nil)
	}
	return wire.Bytes()
}

// deliver sends all of a request or part of it, and then leaves in one of TCP's ways.
func deliver(t *testing.T, r *rand.Rand, addr string, wire []byte) {
	dialled, err := net.Dial("tcp", addr)
	if err != nil {
		t.Error(err)
		return
	}
	conn := dialled.(*net.TCPConn)
	defer func() { _ = conn.Close() }()
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(wire[:sometimes(r, len(wire), r.IntN(len(wire)))])
	sometimes(r, func() {}, func() { _ = conn.CloseWrite() }, func() { _ = conn.SetLinger(0) })()
	_ = conn.SetReadDeadline(time.Now().Add(patience(r)))
	_, _ = io.CopyN(io.Discard, conn, sometimes[int64](r, 1<<30, 1, 1000))
}

func TestFiveOversizedAndFiveAbandonedUploadsAreIgnored(t *testing.T) {
	b := watch(t, "proxy")
	arrived := make(chan struct{}, 10)
	origin := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/abandoned" {
			arrived <- struct{}{}
		}
		backend(w, r)
	}), backendHeaderLimit)
	target, err := url.Parse(origin.URL)
	lab.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, forward.ErrorLog = breakerhttp.NewTransport(origin.Client().Transport, breakerhttp.Fixed(b)), quiet
	proxy := serve(t, http.MaxBytesHandler(forward, 10), proxyHeaderLimit)
	for range 5 {
		response, err := proxy.Client().Post(proxy.URL, "text/plain", strings.NewReader("eleven byte"))
		lab.Must(t, err)
		lab.Must(t, response.Body.Close())

		conn, err := net.Dial("tcp", proxy.Listener.Addr().String())
		lab.Must(t, err)
		_, err = io.WriteString(conn, "POST /abandoned HTTP/1.1\r\nHost: shop\r\nContent-Length: 9\r\n\r\nhalf")
		lab.Must(t, err)
		<-arrived
		lab.Must(t, conn.Close())
	}
	lab.Eventually(t, func() error { return lab.Equal("Stats", b.Stats(), breaker.Stats{Ignored: 10}) })
}
