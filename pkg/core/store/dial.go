package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"
)

// quietDialer reports a failed dial at the connection's first use. go-redis
// prints every dial error that it sees to the process's standard error, which
// would be a line for each retry of an outage that Signalbox has logged once.
func quietDialer(config *tls.Config) dialFunc {
	plain := &net.Dialer{Timeout: Timeout}
	dial := plain.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			// go-redis takes one layer off the error of a connection's first command.
			return failedConn{fmt.Errorf("connecting: %w", err)}, nil
		}
		return conn, nil
	}
}

// failedConn is a connection that was never made.
type failedConn struct{ err error }

func (c failedConn) Read([]byte) (int, error)       { return 0, c.err }
func (c failedConn) Write([]byte) (int, error)      { return 0, c.err }
func (failedConn) Close() error                     { return nil }
func (failedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (failedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (failedConn) SetDeadline(time.Time) error      { return nil }
func (failedConn) SetReadDeadline(time.Time) error  { return nil }
func (failedConn) SetWriteDeadline(time.Time) error { return nil }
