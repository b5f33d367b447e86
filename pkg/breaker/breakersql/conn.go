package breakersql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// conn guards a driver's connection. Where the driver lacks an optional interface,
// conn does what database/sql would do without it. database/sql uses a connection,
// its statements and its rows from one goroutine at a time.
type conn struct {
	next    driver.Conn // nil while connecting
	breaker *breaker.Breaker

	// held is the permit of a step that waits for its statement. heldTimer's
	// goroutine takes it if none comes.
	held      atomic.Pointer[breaker.Permit]
	heldTimer *time.Timer

	// rows is used for one result after another. It is zero while none is open.
	rows rows

	// fresh is whether the connection has not yet been in the pool.
	fresh bool
	// inTransaction is whether statements must run, whatever the color.
	inTransaction bool
	// spoiled is whether a failure or a cancellation may have broken the
	// connection, so that the errors which follow are no news.
	spoiled bool
	// resetDue is whether the driver's ResetSession was put off, and rejection is
	// the reason, for the next statement to return.
	resetDue  bool
	rejection error
}

func (c *conn) unwrap() driver.Conn { return c.next }

func (c *conn) Close() error {
	if held := c.takeHeld(); held != nil {
		held.Done(nil)
	}
	return c.next.Close()
}

func (c *conn) Ping(ctx context.Context) error {
	pinger, ok := c.next.(driver.Pinger)
	if !ok {
		return nil
	}
	call, err := c.begin(ctx)
	if err != nil {
		return err
	}
	defer call.failIfUnfinished()
	err = pinger.Ping(ctx)
	call.end(err)
	return err
}

//nolint:staticcheck // old drivers have only the deprecated interfaces
func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch next := c.next.(type) {
	case driver.ExecerContext:
		return c.exec(ctx, query, func() (driver.Result, error) { return next.ExecContext(ctx, query, args) })
	case driver.Execer:
		values, err := positional(args)
		if err != nil {
			return nil, err
		}
		return c.exec(ctx, query, func() (driver.Result, error) { return next.Exec(query, values) })
	}
	return nil, driver.ErrSkip
}

//nolint:staticcheck // old drivers have only the deprecated interfaces
func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	switch next := c.next.(type) {
	case driver.QueryerContext:
		return c.query(ctx, func() (driver.Rows, error) { return next.QueryContext(ctx, query, args) })
	case driver.Queryer:
		values, err := positional(args)
		if err != nil {
			return nil, err
		}
		return c.query(ctx, func() (driver.Rows, error) { return next.Query(query, values) })
	}
	return nil, driver.ErrSkip
}

func (c *conn) exec(ctx context.Context, query string, send func() (driver.Result, error)) (driver.Result, error) {
	call, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer call.failIfUnfinished()
	result, err := send()
	if call.end(err); err == nil && beginsTransaction(query) {
		c.inTransaction = true // until the connection is back in the pool
	}
	return result, err
}

// beginsTransaction recognizes a transaction that is begun in SQL, on a sql.Conn.
func beginsTransaction(query string) bool {
	query = strings.TrimSpace(query)
	return len(query) >= 5 && (strings.EqualFold(query[:5], "BEGIN") || strings.EqualFold(query[:5], "START"))
}

func (c *conn) query(ctx context.Context, send func() (driver.Rows, error)) (driver.Rows, error) {
	call, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer call.failIfUnfinished()
	next, err := send()
	if err != nil {
		call.end(err)
		return nil, err
	}
	call.permit.Streaming()
	result := &c.rows
	if result.Rows != nil { // a transaction may have several open
		result = new(rows)
	}
	result.Rows, result.call = next, adapter.Move(&call)
	return result, nil
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	call, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer call.failIfUnfinished()
	var prepared driver.Stmt
	if next, ok := c.next.(driver.ConnPrepareContext); ok {
		prepared, err = next.PrepareContext(ctx, query)
	} else if prepared, err = c.next.Prepare(query); err == nil && ctx.Err() != nil {
		_, err = prepared.Close(), ctx.Err()
	}
	if call.endStep(err); err != nil {
		return nil, err
	}
	return newStmt(c, prepared, query), nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	next, modern := c.next.(driver.ConnBeginTx)
	switch {
	case modern:
	case sql.IsolationLevel(opts.Isolation) != sql.LevelDefault:
		return nil, errors.New("sql: driver does not support non-default isolation level")
	case opts.ReadOnly:
		return nil, errors.New("sql: driver does not support read-only transactions")
	}
	call, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer call.failIfUnfinished()
	var begun driver.Tx
	if modern {
		begun, err = next.BeginTx(ctx, opts)
	} else if begun, err = c.next.Begin(); err == nil && ctx.Err() != nil { //nolint:staticcheck // it has no other
		_, err = begun.Rollback(), ctx.Err()
	}
	if call.endStep(err); err != nil {
		return nil, err
	}
	c.inTransaction, c.spoiled = true, false
	return &tx{begun, c, ctx}, nil
}

// CheckNamedValue is asked only for a statement that is not prepared.
func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	switch next := c.next.(type) {
	case driver.NamedValueChecker:
		return next.CheckNamedValue(value)
	case driver.ExecerContext, driver.QueryerContext, driver.Execer, driver.Queryer: //nolint:staticcheck // old drivers have only these
		return driver.ErrSkip
	}
	return nil // it will be prepared, and checked then
}

func positional(args []driver.NamedValue) ([]driver.Value, error) {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		if arg.Name != "" {
			return nil, errors.New("sql: driver does not support the use of Named Parameters")
		}
		values[i] = arg.Value
	}
	return values, nil
}

type tx struct {
	next driver.Tx
	conn *conn
	ctx  context.Context
}

func (t *tx) Commit() error {
	call, _ := t.conn.begin(t.ctx) // nothing is rejected in a transaction
	defer call.failIfUnfinished()
	err := t.next.Commit()
	call.end(err)
	t.conn.inTransaction = false
	return err
}

// Rollback is not counted: what led to it has been.
func (t *tx) Rollback() error {
	t.conn.inTransaction = false
	if held := t.conn.takeHeld(); held != nil {
		defer held.Done(nil)
	}
	return t.next.Rollback()
}
