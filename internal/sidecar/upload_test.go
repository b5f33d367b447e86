package sidecar

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// The proxy's tests are in test/proxy. These need what sockets cannot give: a virtual
// clock, and connections that buffer nothing.

// pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// piped is a POST through a route with no timeout, whose headers have reached the upstream.
type piped struct {
	caller, upstream net.Conn
	breaker          *breaker.Breaker
	// handled is closed when the proxy's handler has returned.
	handled chan struct{}
}

func startPost(t *testing.T, length int) *piped {
	t.Setenv("SIGNALBOX_REDIS_URL", "")
	client, err := breaker.New()
	must(t, err)
	p := &piped{handled: make(chan struct{})}
	p.breaker, err = client.Breaker(t.Context(), "default/pay")
	must(t, err)
	config, err := parseRoute("pay=http://upstream.invalid")
	must(t, err)

	var in, out net.Conn
	p.caller, in = net.Pipe()
	out, p.upstream = net.Pipe()
	r := newRoute(config, p.breaker, newMetrics(client, newPermits(1)))
	transport := r.newTransport(http.Protocols{})
	transport.Protocols.SetHTTP1(true)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return out, nil }
	r.plain = r.guard(transport)

	listener := make(pipeListener, 1)
	listener <- in
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		defer close(p.handled)
		r.forward(w, request, "")
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _, _ = server.Close(), p.upstream.Close(), client.Close() })

	p.send(t, p.caller, fmt.Sprintf("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", length))
	_, err = http.ReadRequest(bufio.NewReader(p.upstream))
	must(t, err)
	return p
}

// send returns when the proxy has done all that it can with the text.
func (p *piped) send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
	synctest.Wait()
}

func (p *piped) take(t *testing.T, n int) {
	t.Helper()
	_, err := io.ReadFull(p.upstream, make([]byte, n))
	must(t, err)
	synctest.Wait()
}

// pieceSize is more than the transport buffers.
const pieceSize = 8 << 10

var piece = strings.Repeat("x", pieceSize)

func TestAnAnswerThatOvertakesTheLastWriteOfAnUploadArrivesWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPost(t, pieceSize)
		p.send(t, p.caller, piece)
		p.take(t, 1)
		p.send(t, p.upstream, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
		response, err := http.ReadResponse(bufio.NewReader(p.caller), nil)
		must(t, err)
		defer func() { _ = response.Body.Close() }()
		p.take(t, pieceSize-1) // the transport now reads again, to check the length
		p.send(t, p.upstream, "b")
		if body, err := io.ReadAll(response.Body); string(body) != "ab" || err != nil {
			t.Errorf("the body is %q, with the error %v", body, err)
		}
	})
}

func TestAStalledUploadEndsOnARouteWithNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPost(t, 2*pieceSize)
		p.send(t, p.caller, piece)
		must(t, p.caller.Close()) // unseen, since nothing is reading
		select {
		case <-p.handled:
		case <-time.After(time.Minute + time.Second):
			t.Fatal("the call has not ended")
		}
		if failures := p.breaker.Stats().Failures; failures != 1 {
			t.Errorf("%d failures were counted", failures)
		}
	})
}

func TestARouteWithNoTimeoutWaitsForASlowUploadAndItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPost(t, 3*pieceSize)
		for range 3 {
			time.Sleep(2 * time.Minute) // the caller's time
			p.send(t, p.caller, piece)
			time.Sleep(50 * time.Second) // the upstream's
			p.take(t, pieceSize)
		}
		time.Sleep(2 * time.Minute)
		p.send(t, p.upstream, "HTTP/1.1 204 No Content\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(p.caller), nil)
		must(t, err)
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusNoContent {
			t.Errorf("the status is %s", response.Status)
		}
	})
}
