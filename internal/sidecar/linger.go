package sidecar

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Many clients send all of a body before they read. If the proxy closed a connection with
// some of that unread, they would see a broken pipe and never their answer.

// lingerTimeout is how long the rest of a request that has been answered is read and thrown away.
const lingerTimeout = 5 * time.Second

// linger sends an answer of the proxy's own, and then reads the rest of the request, so
// that the connection can be used again.
func linger(controller *http.ResponseController, body io.Reader) {
	_ = controller.Flush()
	_ = controller.SetReadDeadline(time.Now().Add(lingerTimeout))
	if _, err := io.Copy(io.Discard, body); err != nil {
		panic(http.ErrAbortHandler) // closes the connection, so that the rest is not taken for a request
	}
}

// lingerOnClose is linger for an upstream's answer. That may be chunked, and so end only when
// its handler returns, and a client that has stopped sending would be left waiting for the end.
func lingerOnClose(r *http.Request) {
	if conn, ok := r.Context().Value(connKey{}).(*lingeringConn); ok {
		conn.lingers.Store(true)
	}
}

type connKey struct{}

// withConn is an http.Server's ConnContext.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// lingeringListener accepts the connections on which lingerOnClose works.
type lingeringListener struct{ *net.TCPListener }

func (l lingeringListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &lingeringConn{TCPConn: conn}, nil
}

type lingeringConn struct {
	*net.TCPConn
	lingers atomic.Bool
}

func (c *lingeringConn) Close() error {
	if !c.lingers.Swap(false) {
		return c.TCPConn.Close()
	}
	_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
	err := c.CloseWrite()
	go func() {
		_, _ = io.Copy(io.Discard, c.TCPConn)
		_ = c.TCPConn.Close()
	}()
	return err
}
