package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

// dialer makes connections, with TLS if it has a config.
type dialer struct{ tls *tls.Config }

// quiet reports a failed dial at the connection's first use. go-redis prints
// every dial error that it sees to the process's standard error, which would be
// a line for each retry of an outage that Signalbox has logged once.
func quiet(dial func(ctx context.Context, address string) (*conn, error)) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		c, err := dial(ctx, address)
		if err != nil {
			// go-redis takes one layer off the error of a connection's first command.
			return failedConn{fmt.Errorf("connecting: %w", err)}, nil
		}
		return c, nil
	}
}

// dial checks each server's certificate against that server's own name. One that
// a Cluster or a sentinel gives by IP address may bear the URL's host instead,
// as those of managed services do.
func (d dialer) dial(ctx context.Context, address string) (*conn, error) {
	host, _, _ := net.SplitHostPort(address) // a bad address fails the dial
	c, err := d.dialAs(ctx, address, host)
	var wrongName x509.HostnameError
	if errors.As(err, &wrongName) && net.ParseIP(host) != nil && host != d.tls.ServerName {
		return d.dialAs(ctx, address, d.tls.ServerName)
	}
	return c, err
}

func (d dialer) dialAs(ctx context.Context, address, serverName string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: plain, socket: plain.(*net.TCPConn)}
	if d.tls == nil {
		return c, nil
	}
	config := d.tls.Clone()
	config.ServerName = serverName
	secured := tls.Client(plain, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	c.Conn = secured
	return c, nil
}

// conn is a connection whose socket go-redis can look at, even under TLS. That is
// how its pool finds out that the server has closed an idle connection.
type conn struct {
	net.Conn
	socket *net.TCPConn
	// release, if set, is called on Close.
	release func() bool
}

func (c *conn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

// SetDeadline never clears the deadline. The pool asks for that just before it
// reads what is in the socket, which under TLS may be a record with no data.
func (c *conn) SetDeadline(t time.Time) error {
	if t.IsZero() {
		t = time.Now().Add(Timeout)
	}
	return c.Conn.SetDeadline(t)
}

func (c *conn) Close() error {
	if c.release != nil {
		c.release()
	}
	return c.Conn.Close()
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
