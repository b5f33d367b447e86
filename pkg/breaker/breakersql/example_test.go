package breakersql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"syscall"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

// stopped stands for a driver's connector, such as pgx's stdlib.GetConnector, to a
// database that is down.
type stopped struct{ driver.Connector }

func (stopped) Connect(context.Context) (driver.Conn, error) { return nil, syscall.ECONNREFUSED }

func ExampleNewConnector() {
	b := breakertest.NewClient().Open("orders-db", breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 2}}))
	connector := stopped{}

	db := sql.OpenDB(breakersql.NewConnector(connector, b))
	defer func() { _ = db.Close() }()

	for range 3 {
		fmt.Println(db.PingContext(context.Background()))
	}
	// Output:
	// connection refused
	// connection refused
	// circuit breaker default/orders-db is open (Red by rule ConsecutiveFailures)
}
