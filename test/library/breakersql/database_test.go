package breakersql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

const coolOff = time.Minute

var fiveInARow = breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}, Recovery: breaker.Recovery{CoolOff: coolOff}}

// database is a pool of connections with a breaker in front of it.
type database struct {
	*sql.DB
	t       *testing.T
	client  *breakertest.Client
	breaker *breaker.Breaker
}

func guard(t *testing.T, connector driver.Connector, opts ...breaker.Option) *database {
	d := &database{t: t, client: breakertest.NewClient()}
	d.breaker = d.client.Open("orders", append([]breaker.Option{breaker.WithConfig(fiveInARow)}, opts...)...)
	d.DB = sql.OpenDB(breakersql.NewConnector(connector, d.breaker))
	t.Cleanup(func() { _, _ = d.Close(), d.client.Close() })
	return d
}

// opener opens a database through one driver.
type opener func(t *testing.T, url string, opts ...breaker.Option) *database

func openPgx(t *testing.T, url string, opts ...breaker.Option) *database {
	connector, err := stdlib.GetDefaultDriver().(driver.DriverContext).OpenConnector(url)
	lab.Must(t, err)
	return guard(t, connector, opts...)
}

func openPq(t *testing.T, url string, opts ...breaker.Option) *database {
	connector, err := pq.NewConnector(url)
	lab.Must(t, err)
	return guard(t, connector, opts...)
}

func bothDrivers(t *testing.T, test func(*testing.T, opener)) {
	t.Run("pgx", func(t *testing.T) { test(t, openPgx) })
	t.Run("pq", func(t *testing.T) { test(t, openPq) })
}

func (d *database) exec(query string, args ...any) error {
	_, err := d.ExecContext(d.t.Context(), query, args...)
	return err
}

func (d *database) must(query string, args ...any) {
	d.t.Helper()
	lab.Must(d.t, d.exec(query, args...))
}

func (d *database) execWithin(limit time.Duration, query string) error {
	ctx, cancel := context.WithTimeout(d.t.Context(), limit)
	defer cancel()
	_, err := d.ExecContext(ctx, query)
	return err
}

// want checks that calls came to these totals. A step that the machine was too
// busy to follow with its statement at once is one more success, so there is no
// upper limit on those.
func (d *database) want(color breaker.Color, successes, failures uint64) {
	d.t.Helper()
	if got := d.breaker.Stats(); got.Color != color || got.Successes < successes || got.Failures != failures {
		d.t.Fatalf("got %+v (%s), want %v with %d successes and %d failures", got, d.breaker.Metadata().LastFailure, color, successes, failures)
	}
}

func (d *database) wantClass(class string) {
	d.t.Helper()
	lab.Must(d.t, lab.Equal("the last failure", d.breaker.Metadata().LastFailure, class))
}

// trip repeats a call that must fail until the breaker is Red.
func (d *database) trip(call func() error) {
	d.t.Helper()
	lab.Eventually(d.t, func() error {
		if call() == nil {
			d.t.Fatal("the call succeeded")
		}
		return lab.Equal("the color", d.breaker.Color(), breaker.Red)
	})
}

func (d *database) recover() {
	d.t.Helper()
	lab.Eventually(d.t, func() error {
		d.client.Advance(coolOff)
		return d.exec("SELECT 1")
	})
	lab.Must(d.t, lab.Equal("the color", d.breaker.Color(), breaker.Green))
}
