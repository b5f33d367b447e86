package breakersql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// These tests are for the kinds of driver that PostgreSQL's are not.

// bare is a driver with no optional interface but a statement's ColumnConverter.
// Its statements do what run does.
type bare struct {
	run    func() error
	wrap   func(bareConn) driver.Conn
	closed bool
}

type (
	bareConn struct{ *bare }
	bareStmt struct{ *bare }
	bareTx   struct{}
	bareRows struct{ left []driver.Value }
	// point is an argument that only the statement's converter understands.
	point struct{ x, y int }
)

func (b *bare) Connect(context.Context) (driver.Conn, error) {
	if b.wrap != nil {
		return b.wrap(bareConn{b}), nil
	}
	return bareConn{b}, nil
}
func (b *bare) Driver() driver.Driver { return nil }
func (b *bare) Close() error          { b.closed = true; return nil }

func (c bareConn) Prepare(string) (driver.Stmt, error) { return bareStmt(c), nil }
func (bareConn) Begin() (driver.Tx, error)             { return bareTx{}, nil }
func (bareConn) Close() error                          { return nil }

func (bareTx) Commit() error   { return nil }
func (bareTx) Rollback() error { return nil }

func (bareStmt) Close() error                                 { return nil }
func (bareStmt) NumInput() int                                { return -1 }
func (s bareStmt) ColumnConverter(int) driver.ValueConverter  { return s }
func (bareStmt) ConvertValue(v any) (driver.Value, error)     { return fmt.Sprint(v), nil }
func (s bareStmt) Exec([]driver.Value) (driver.Result, error) { return driver.RowsAffected(7), s.run() }
func (s bareStmt) Query(args []driver.Value) (driver.Rows, error) {
	return &bareRows{args}, s.run()
}

func (*bareRows) Columns() []string { return []string{"echo"} }
func (*bareRows) Close() error      { return nil }
func (r *bareRows) Next(dest []driver.Value) error {
	if len(r.left) == 0 {
		return io.EOF
	}
	dest[0], r.left = r.left[0], r.left[1:]
	return nil
}

func succeed() error { return nil }

func TestDriverWithNoOptionalInterfaceBehavesAsItDoesUnguarded(t *testing.T) {
	story := func(db *sql.DB) (told []string) {
		tell := func(values ...any) { told = append(told, fmt.Sprint(values...)) }
		ctx := t.Context()
		tell(db.PingContext(ctx))
		result, err := db.ExecContext(ctx, "", point{1, 2})
		lab.Must(t, err)
		tell(result.RowsAffected())
		tell(db.ExecContext(ctx, "", sql.Named("a", 1)))
		rows, err := db.QueryContext(ctx, "", point{3, 4})
		lab.Must(t, err)
		types, err := rows.ColumnTypes()
		lab.Must(t, err)
		tell(types[0].ScanType(), types[0].DatabaseTypeName())
		tell(types[0].Length())
		tell(types[0].Nullable())
		tell(types[0].DecimalSize())
		var echo string
		tell(rows.Next(), rows.Scan(&echo))
		tell(echo, rows.Next(), rows.NextResultSet(), rows.Err())
		tell(db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true}))
		tell(db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable}))
		tx, err := db.BeginTx(ctx, nil)
		lab.Must(t, err)
		tell(tx.Commit(), db.Close())
		return told
	}
	inner := &bare{run: succeed}
	d := guard(t, inner)
	lab.Must(t, lab.Equal("the story", fmt.Sprintf("%q", story(d.DB)), fmt.Sprintf("%q", story(sql.OpenDB(&bare{run: succeed})))))
	lab.Must(t, lab.Equal("the connector's being closed", inner.closed, true))
	d.want(breaker.Green, 3, 0)
}

func TestResultsOfOneConnectionStayApart(t *testing.T) {
	d := guard(t, &bare{run: succeed})
	tx, err := d.BeginTx(t.Context(), nil)
	lab.Must(t, err)
	query := func(echo string) *sql.Rows {
		rows, err := tx.QueryContext(t.Context(), "", echo)
		lab.Must(t, err)
		return rows
	}
	read := func(rows *sql.Rows, want string) {
		var echo string
		rows.Next()
		lab.Must(t, errors.Join(rows.Scan(&echo), lab.Equal("the row", echo, want), rows.Close()))
	}
	first, second := query("first"), query("second")
	read(first, "first")
	third := query("third")
	lab.Must(t, first.Close())
	read(second, "second")
	read(third, "third")
	lab.Must(t, tx.Rollback())
	d.want(breaker.Green, 3, 0)
}

// skipping is like MySQL's driver: it has statements prepared, and says when its
// connection is broken.
type skipping struct {
	bareConn
	valid *bool
}

func (skipping) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return nil, driver.ErrSkip
}
func (s skipping) IsValid() bool { return *s.valid }

type resetting struct{ skipping }

func (resetting) ResetSession(context.Context) error { return nil }

func TestUnknownErrorIsAFailureOnlyIfItBrokeTheConnection(t *testing.T) {
	valid, breaks := true, false
	d := guard(t, &bare{
		wrap: func(c bareConn) driver.Conn { valid = true; return resetting{skipping{c, &valid}} },
		run:  func() error { valid = !breaks; return errors.New("no SQLSTATE") },
	})
	for range 10 {
		_ = d.exec("")
	}
	d.want(breaker.Green, 0, 0)
	breaks = true
	d.trip(func() error { return d.exec("") })
	d.wantClass("connection closed")
}

func TestConnectionResetsAndValidatesTogetherOnlyIfTheDriversDoes(t *testing.T) {
	valid := true
	for want, wrap := range map[string]func(bareConn) driver.Conn{
		"true false": nil,
		"false true": func(c bareConn) driver.Conn { return skipping{c, &valid} },
		"true true":  func(c bareConn) driver.Conn { return resetting{skipping{c, &valid}} },
	} {
		conn, err := guard(t, &bare{wrap: wrap}).Conn(t.Context())
		lab.Must(t, err)
		lab.Must(t, conn.Raw(func(raw any) error {
			_, resets := raw.(driver.SessionResetter)
			_, validates := raw.(driver.Validator)
			return lab.Equal("resets and validates", fmt.Sprint(resets, validates), want)
		}))
		lab.Must(t, conn.Close())
	}
}

func TestDriversPanicIsAFailureAndGoesOn(t *testing.T) {
	d := guard(t, &bare{run: func() error { panic("boom") }})
	defer func() {
		lab.Must(t, lab.Equal("the panic", recover(), "boom"))
		d.want(breaker.Green, 0, 1)
	}()
	_ = d.exec("")
}

func TestProbeThatOnlyTakesAConnectionStillEnds(t *testing.T) {
	d := guard(t, &bare{run: succeed})
	d.client.Force(d.breaker, breaker.Yellow)
	conn, err := d.Conn(t.Context())
	lab.Must(t, err)
	defer func() { _ = conn.Close() }()
	lab.Eventually(t, func() error { return lab.Equal("the color", d.breaker.Color(), breaker.Green) })
}
