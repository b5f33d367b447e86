package recipes_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func TestPgxPoolCountsOnlyTheDatabasesFaults(t *testing.T) {
	t.Parallel()
	ctx, server, client := t.Context(), lab.StartPostgres(t), breakertest.NewClient()
	pool, err := pgxpool.New(ctx, server.URL)
	lab.Must(t, err)
	t.Cleanup(func() {
		server.Thaw()
		pool.Close()
	})
	_, err = pool.Exec(ctx, "CREATE TABLE orders (id int PRIMARY KEY)")
	lab.Must(t, err)
	b, err := openOrders(ctx, client.Client)
	lab.Must(t, err)

	lab.Must(t, placeOrder(ctx, b, pool, 1))
	for range 10 {
		lab.Must(t, lab.Equal("placing it again", placeOrder(ctx, b, pool, 1) == nil, false))
	}
	_ = b.Do(ctx, func(ctx context.Context) error { return pool.QueryRow(ctx, "SELECT 1 WHERE false").Scan(new(int)) })
	_ = placeOrder(ctx, b, pool, 1<<40) // which pgx cannot encode
	lab.Must(t, lab.Equal("Stats", b.Stats(), breaker.Stats{Successes: 12, Ignored: 1}))

	failsAs := func(class string, limit time.Duration) {
		t.Helper()
		lab.Eventually(t, func() error {
			client.Force(b, breaker.Green)
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			_ = placeOrder(ctx, b, pool, 2)
			return errors.Join(lab.Equal("failures", b.Metadata().Failures, 1), lab.Equal("the last failure", b.Metadata().LastFailure, class))
		})
	}
	server.Freeze()
	failsAs("timeout", 100*time.Millisecond)
	server.Thaw()
	server.Stop()
	failsAs("connection refused", lab.Patience)
}
