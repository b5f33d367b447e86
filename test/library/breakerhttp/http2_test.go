package breakerhttp_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

// atRawHTTP2Server puts the breaker at a client whose server answers a whole request
// with what reply writes, and nothing more.
func atRawHTTP2Server(reply func(*http2.Framer, net.Conn)) end {
	return func(s *site) {
		listener := s.server.Listener
		s.server.URL = "http://" + listener.Addr().String()
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer func() { _ = conn.Close() }()
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			_ = framer.WriteSettings()
			for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
				if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
					reply(framer, conn)
				}
			}
		}()
		transport := &http.Transport{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{SendPingTimeout: soon, PingTimeout: time.Second}}
		transport.Protocols.SetUnencryptedHTTP2(true)
		s.t.Cleanup(transport.CloseIdleConnections)
		s.http = &http.Client{Transport: breakerhttp.NewTransport(transport, s.picked)}
	}
}

func TestEachWayForHTTP2ToEndARequest(t *testing.T) {
	t.Parallel()
	reset := func(code http2.ErrCode) func(*http2.Framer, net.Conn) {
		return func(framer *http2.Framer, _ net.Conn) { _ = framer.WriteRSTStream(1, code) }
	}
	goAway := func(last uint32, code http2.ErrCode) func(*http2.Framer, net.Conn) {
		return func(framer *http2.Framer, conn net.Conn) {
			_ = framer.WriteGoAway(last, code, nil)
			_ = conn.(*net.TCPConn).CloseWrite()
		}
	}
	for _, c := range []struct {
		reply func(*http2.Framer, net.Conn)
		want  breaker.Stats
		class string
	}{
		{reset(http2.ErrCodeInternal), failure, "HTTP/2 stream reset"},
		{reset(http2.ErrCodeRefusedStream), failure, "HTTP/2 stream reset"},
		{goAway(1, http2.ErrCodeInternal), failure, "HTTP/2 connection closed"},
		{func(*http2.Framer, net.Conn) {}, failure, "HTTP/2 connection lost"},
		{func(framer *http2.Framer, _ net.Conn) { _ = framer.WriteContinuation(1, true, nil) }, failure, "HTTP/2 protocol error"},
		{reset(http2.ErrCodeProtocol), ignored, ""},
		{goAway(1, http2.ErrCodeCompression), ignored, ""},
		{goAway(0, http2.ErrCodeProtocol), ignored, ""},
		{goAway(0, http2.ErrCodeNo), ignored, ""},
	} {
		s := newSite(t, atRawHTTP2Server(c.reply))
		request := s.request(t.Context(), "/", strings.NewReader("order"))
		request.GetBody = nil // or net/http would send it again
		err := s.send(request)
		if got, class := s.Stats(), s.Metadata().LastFailure; got != c.want || class != c.class {
			t.Errorf("%v was counted as %+v, %q; want %+v, %q", err, got, class, c.want, c.class)
		}
	}
}
