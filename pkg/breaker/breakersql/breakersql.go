// Package breakersql puts a breaker around a database/sql driver. It imports only
// breaker, its insides and the standard library.
//
// Each statement is one call. Errors of the connection, of the server's resources
// and of its shutdown are failures. Any other answer, such as a duplicate key, a
// syntax error or no rows, shows a healthy database. The caller gets the driver's
// own error either way, or one that matches breaker.ErrOpen for a statement that
// was not sent.
//
// Nothing in a transaction that has begun is rejected.
package breakersql

import (
	"context"
	"database/sql/driver"
	"io"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// NewConnector guards the connections of next with b. Give the result to sql.OpenDB.
func NewConnector(next driver.Connector, b *breaker.Breaker) driver.Connector {
	return &connector{next, b}
}

// Unwrap returns the driver's own connection, given the argument of sql.Conn.Raw's
// function. What is done with it is neither rejected nor counted.
func Unwrap(driverConn any) any {
	if c, ok := driverConn.(interface{ unwrap() driver.Conn }); ok {
		return c.unwrap()
	}
	return driverConn
}

type connector struct {
	driver.Connector
	breaker *breaker.Breaker
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	guarded := &conn{breaker: c.breaker, fresh: true}
	call, err := guarded.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer call.failIfUnfinished()
	guarded.next, err = c.Connector.Connect(ctx)
	if call.endStep(err); err != nil {
		return nil, err
	}

	// database/sql keeps a connection after a cancelled transaction only if it can
	// both reset and validate it, so claim both only if the driver does.
	_, resets := guarded.next.(driver.SessionResetter)
	_, validates := guarded.next.(driver.Validator)
	switch {
	case resets && validates:
		return resettingValidatingConn{resettingConn{guarded}}, nil
	case validates:
		return validatingConn{guarded}, nil
	}
	return resettingConn{guarded}, nil
}

// Close is called by sql.DB.Close.
func (c *connector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
