package breakersql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
)

func raise(state string) string {
	return fmt.Sprintf("DO $$ BEGIN RAISE EXCEPTION 'hunter2' USING ERRCODE = '%s'; END $$", state)
}

// TestOnAHealthyServer has the tests that can share one.
func TestOnAHealthyServer(t *testing.T) {
	t.Parallel()
	url := lab.StartPostgres(t).URL
	openPgx(t, url).must("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
	for name, test := range map[string]func(*testing.T, opener, string){
		"the caller's mistakes never trip":          callersMistakesNeverTrip,
		"each SQLSTATE has its outcome":             eachStateHasItsOutcome,
		"wrong settings are not the database's":     wrongSettingsAreIgnored,
		"a classifier overrules either way":         classifierOverrules,
		"timeouts are failures":                     timeoutsFail,
		"cancelled transactions are not failures":   cancelledTransactionsAreNotFailures,
		"a transaction is never cut off":            transactionIsNeverCutOff,
		"steps do not hide failing statements":      stepsDoNotHideFailures,
		"rows are a stream":                         rowsAreAStream,
		"a connection that died idle is no failure": idleDeathIsNoFailure,
	} {
		t.Run(name, func(t *testing.T) {
			bothDrivers(t, func(t *testing.T, open opener) { test(t, open, url) })
		})
	}
	t.Run("pgx's own errors, types and connection get through", func(t *testing.T) {
		d := openPgx(t, url)
		duplicate, ok := d.exec("INSERT INTO orders VALUES (1)").(*pgconn.PgError) //nolint:errorlint // it must not be wrapped
		lab.Must(t, lab.Equal("a duplicate key", ok && duplicate.Code == "23505", true))
		d.must("SELECT $1::int[]", []int{1, 2}) // which database/sql's own converter refuses
		conn, err := d.Conn(t.Context())
		lab.Must(t, err)
		defer func() { _ = conn.Close() }()
		lab.Must(t, conn.Raw(func(raw any) error { return breakersql.Unwrap(raw).(*stdlib.Conn).Conn().Ping(t.Context()) }))
	})
}

func callersMistakesNeverTrip(t *testing.T, open opener, url string) {
	d := open(t, url)
	var id int
	for range 5 {
		for _, err := range []error{
			d.exec("INSERT INTO orders VALUES (1)"),
			d.exec("SELEKT"),
			d.exec("SELECT 1/0"),
			d.QueryRowContext(t.Context(), "SELECT id FROM orders WHERE id = $1", -1).Scan(&id),
			d.QueryRowContext(t.Context(), "SELECT 'text'").Scan(&id),
			d.exec("SELECT $1::text", "a\x00b"),
			d.exec("SELECT $1::int", struct{}{}),
			d.exec("SELECT $1::int, $2::int", 1),
			d.exec("SELECT 1\x00 2"),
		} {
			if err == nil {
				t.Fatal("a mistake succeeded")
			}
		}
	}
	d.want(breaker.Green, 5*6, 0)
}

func eachStateHasItsOutcome(t *testing.T, open opener, url string) {
	for outcome, states := range map[breaker.Outcome]string{
		breaker.Failure: "08006 40003 53100 53200 53300 57014 57P01 57P03 58030 F0000 XX001",
		breaker.Ignored: "08P01 28P01 3D000 53400 57P05 XX000",
		breaker.Success: "22012 23505 25006 40001 40P01 42501 42601 55P03 P0001",
	} {
		for state := range strings.FieldsSeq(states) {
			d := open(t, url)
			d.must("SELECT 1")
			before := d.breaker.Stats()
			if err := d.exec(raise(state)); err == nil {
				t.Fatalf("%s: no error", state)
			}
			switch outcome {
			case breaker.Failure:
				before.Failures++
				d.wantClass("SQLSTATE " + state)
			case breaker.Ignored:
				before.Ignored++
			default:
				before.Successes++
			}
			lab.Must(t, lab.Equal("Stats after "+state, d.breaker.Stats(), before))
			lab.Must(t, d.Close())
		}
	}
}

func wrongSettingsAreIgnored(t *testing.T, open opener, url string) {
	for _, wrong := range []string{strings.Replace(url, "postgres@", "nobody@", 1), strings.Replace(url, "/postgres?", "/nothing?", 1)} {
		d := open(t, wrong)
		lab.Must(t, lab.Equal("connecting", d.PingContext(t.Context()) == nil, false))
		lab.Must(t, lab.Equal("Stats", d.breaker.Stats(), breaker.Stats{Ignored: 1}))
	}
}

func classifierOverrules(t *testing.T, open opener, url string) {
	d := open(t, url, breaker.WithClassifier(func(err error) breaker.Outcome {
		switch err.(interface{ SQLState() string }).SQLState() {
		case "25006":
			return breaker.Failure
		case "53100":
			return breaker.Success
		}
		return breaker.Default
	}))
	_, _, _ = d.exec(raise("53100")), d.exec(raise("23505")), d.exec(raise("25006"))
	d.want(breaker.Green, 2, 1)
	d.wantClass("SQLSTATE 25006")
}

func timeoutsFail(t *testing.T, open opener, url string) {
	d := open(t, url)
	d.must("SELECT 1")
	_ = d.exec("SET statement_timeout = 20; SELECT pg_sleep(30)")
	d.want(breaker.Green, 1, 1)
	d.wantClass("SQLSTATE 57014")
	d.trip(func() error { return d.execWithin(100*time.Millisecond, "SELECT pg_sleep(1)") })
	d.wantClass("timeout")
}

func cancelledTransactionsAreNotFailures(t *testing.T, open opener, url string) {
	d := open(t, url)
	for i := range 12 {
		ctx, cancel := context.WithCancel(t.Context())
		tx, err := d.BeginTx(ctx, nil)
		lab.Must(t, err)
		_, err = tx.ExecContext(ctx, "INSERT INTO orders VALUES ($1)", 1000+i)
		lab.Must(t, err)
		switch i % 3 {
		case 0: // between statements
			cancel()
		case 1: // during one
			time.AfterFunc(10*time.Millisecond, cancel)
			_, _ = tx.ExecContext(ctx, "SELECT pg_sleep(30)")
		case 2: // one statement only, after which the caller carries on
			statement, stop := context.WithCancel(ctx)
			time.AfterFunc(10*time.Millisecond, stop)
			_, _ = tx.ExecContext(statement, "SELECT pg_sleep(30)")
			if _, err := tx.ExecContext(ctx, "SELECT 1"); err == nil {
				cancel() // the statement was stopped before it was sent
			}
		}
		if err := tx.Commit(); err == nil {
			t.Fatalf("transaction %d was committed", i)
		}
		cancel()
	}
	d.want(breaker.Green, 12, 0)
}

func transactionIsNeverCutOff(t *testing.T, open opener, url string) {
	d := open(t, url)
	d.must("DROP TABLE IF EXISTS notes; CREATE TABLE notes (id int)")
	for _, color := range []breaker.Color{breaker.Red, breaker.Yellow} {
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
			d.client.Force(d.breaker, breaker.Green)
			tx, err := d.BeginTx(t.Context(), nil)
			lab.Must(t, err)
			d.client.Force(d.breaker, color)
			_, _ = d.breaker.Allow(t.Context()) // Yellow's only slot
			insert, err := tx.PrepareContext(t.Context(), "INSERT INTO notes VALUES ($1)")
			lab.Must(t, err)
			_, first := insert.ExecContext(t.Context(), 1)
			_, second := tx.ExecContext(t.Context(), "INSERT INTO notes VALUES (2)")
			lab.Must(t, errors.Join(first, second, end(tx)))
			_, err = d.BeginTx(t.Context(), nil)
			lab.Must(t, lab.Equal("the next one's being rejected", errors.Is(err, breaker.ErrOpen), true))
		}
	}

	d.client.Force(d.breaker, breaker.Green)
	conn, err := d.Conn(t.Context())
	lab.Must(t, err)
	for _, query := range []string{" begin", "INSERT INTO notes VALUES (3)", "COMMIT"} {
		_, err := conn.ExecContext(t.Context(), query)
		lab.Must(t, err)
		d.client.Force(d.breaker, breaker.Red)
	}
	lab.Must(t, conn.Close())
	lab.Must(t, lab.Equal("the next statement's being rejected", errors.Is(d.exec("SELECT 1"), breaker.ErrOpen), true))

	d.recover()
	var kept int
	lab.Must(t, d.QueryRowContext(t.Context(), "SELECT count(*) FROM notes").Scan(&kept))
	lab.Must(t, lab.Equal("rows committed", kept, 5))
}

func stepsDoNotHideFailures(t *testing.T, open opener, url string) {
	d := open(t, url)
	d.SetMaxIdleConns(0) // so each attempt connects, begins, prepares and rolls back
	attempt := func() error {
		tx, err := d.BeginTx(t.Context(), nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		statement, err := tx.PrepareContext(t.Context(), raise("53100"))
		if err == nil {
			_, err = statement.ExecContext(t.Context())
		}
		return err
	}
	d.trip(attempt)
	lab.Eventually(t, func() error {
		d.client.Force(d.breaker, breaker.Yellow)
		_ = attempt()
		return lab.Equal("the color after a probe", d.breaker.Color(), breaker.Red)
	})
	d.recover()
}

func rowsAreAStream(t *testing.T, open opener, url string) {
	slow := fiveInARow
	slow.Trip.SlowCallRate = breaker.SlowCallRate{Percent: 1, SlowerThan: time.Second, MinimumCalls: 1}
	d := open(t, url, breaker.WithConfig(slow))
	const many = "SELECT n FROM generate_series(1, 100000) n"
	for _, color := range []breaker.Color{breaker.Green, breaker.Yellow} {
		d.client.Force(d.breaker, color)
		rows, err := d.QueryContext(t.Context(), many)
		lab.Must(t, err)
		rows.Next()
		types, err := rows.ColumnTypes()
		lab.Must(t, errors.Join(err, lab.Equal("the column's type", types[0].DatabaseTypeName(), "INT4")))
		lab.Must(t, lab.Equal("the color while rows are open", d.breaker.Color(), breaker.Green))
		d.client.Advance(time.Hour)
		lab.Must(t, rows.Close())
	}
	d.want(breaker.Green, 2, 0)

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	rows, err := d.QueryContext(ctx, many)
	lab.Must(t, err)
	rows.Next()
	<-ctx.Done() // a caller that is slow over its rows
	_ = rows.Close()
	d.want(breaker.Green, 2, 0)

	rows, err = d.QueryContext(t.Context(), "SELECT n, CASE n WHEN 90000 THEN pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, 100000) n")
	lab.Must(t, err)
	read := 0
	for rows.Next() {
		read++
	}
	lab.Must(t, lab.Equal("breaking off part way", read > 0 && rows.Err() != nil, true))
	d.want(breaker.Green, 2, 1)
}

func idleDeathIsNoFailure(t *testing.T, open opener, url string) {
	d := open(t, url+"&idle_session_timeout=50")
	var pid int
	lab.Must(t, d.QueryRowContext(t.Context(), "SELECT pg_backend_pid()").Scan(&pid))
	watcher := open(t, url)
	lab.Eventually(t, func() error {
		return lab.Equal("the session", watcher.QueryRowContext(t.Context(), "SELECT pid FROM pg_stat_activity WHERE pid = $1", pid).Scan(new(int)), sql.ErrNoRows)
	})
	lab.Eventually(t, func() error { return d.exec("SELECT 1") })
	d.want(breaker.Green, 2, 0)
}

func TestStoppedServerTripsAndRecovers(t *testing.T) {
	t.Parallel()
	server := lab.StartPostgres(t)
	bothDrivers(t, func(t *testing.T, open opener) {
		d := open(t, server.URL)
		d.must("SELECT 1")
		server.Stop()
		d.trip(func() error { return d.exec("SELECT 1") })
		d.wantClass("connection refused")
		lab.Must(t, lab.Equal("being rejected", errors.Is(d.PingContext(t.Context()), breaker.ErrOpen), true))
		server.Start()
		d.recover()

		server.Drain() // d's connection keeps it up
		late := open(t, server.URL)
		late.trip(func() error { return late.exec("SELECT 1") })
		late.wantClass("SQLSTATE 57P03")
		server.Stop()
		server.Start()
	})
}

// lib/pq waits for a frozen server past any deadline, so this has pgx alone.
func TestFrozenServerTripsAndRecovers(t *testing.T) {
	t.Parallel()
	server := lab.StartPostgres(t)
	d := openPgx(t, server.URL)
	const idle = 8
	d.SetMaxIdleConns(idle)
	var conns []*sql.Conn
	for range idle {
		conn, err := d.Conn(t.Context())
		lab.Must(t, err)
		lab.Must(t, conn.PingContext(t.Context()))
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		lab.Must(t, conn.Close())
	}

	// pgx pings each of these as it leaves the pool, and that is what hangs.
	server.Freeze()
	d.trip(func() error { return d.execWithin(100*time.Millisecond, "SELECT 1") })
	d.wantClass("timeout")
	left := d.Stats().Idle
	lab.Must(t, lab.Equal("tripping before the pool is used up", left > 0, true))
	for range 20 {
		lab.Must(t, lab.Equal("being rejected", errors.Is(d.execWithin(lab.Patience, "SELECT 1"), breaker.ErrOpen), true))
	}
	lab.Must(t, lab.Equal("idle connections after rejections", d.Stats().Idle, left))

	d.client.Advance(coolOff)
	d.trip(func() error { return d.execWithin(100*time.Millisecond, "SELECT 1") })
	server.Thaw()
	d.recover()
}

func TestServerOutOfConnectionsTripsAndRecovers(t *testing.T) {
	t.Parallel()
	server := lab.StartPostgres(t, "max_connections=2", "superuser_reserved_connections=0")
	bothDrivers(t, func(t *testing.T, open opener) {
		hog := open(t, server.URL, breaker.CountOnly())
		var held []*sql.Conn
		lab.Eventually(t, func() error {
			if conn, err := hog.Conn(t.Context()); err == nil {
				held = append(held, conn)
			}
			return lab.Equal("connections held", len(held), 2)
		})
		d := open(t, server.URL)
		d.trip(func() error { return d.exec("SELECT 1") })
		d.want(breaker.Red, 0, 5)
		d.wantClass("SQLSTATE 53300")
		lab.Must(t, errors.Join(held[0].Close(), held[1].Close(), hog.Close()))
		d.recover()
	})
}
