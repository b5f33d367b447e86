package breakersql

import (
	"context"
	"database/sql/driver"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// These are conn with the methods that database/sql calls as a connection leaves
// the pool, and as it returns.
type (
	resettingConn           struct{ *conn }
	validatingConn          struct{ *conn }
	resettingValidatingConn struct{ resettingConn }
)

func (c validatingConn) IsValid() bool {
	c.pooled()
	return c.valid()
}

func (c resettingValidatingConn) IsValid() bool { return c.valid() }

// ResetSession may ping, and so hang on a database that does. It cannot reject a
// call, since database/sql heeds only driver.ErrBadConn, so it leaves that to the
// statement.
func (c resettingConn) ResetSession(ctx context.Context) error {
	c.pooled()
	if _, ok := c.next.(driver.SessionResetter); !ok {
		return nil
	}
	if c.breaker.Color() == breaker.Green {
		return c.resetInGreen(ctx)
	}
	call, err := c.begin(ctx)
	if err != nil {
		if c.resetDue = true; ctx.Err() == nil {
			c.rejection = err
		}
		return nil
	}
	defer call.failIfUnfinished()
	err = c.reset(ctx)
	call.endStep(err)
	return err
}

// resetInGreen takes a permit only to count a reset that used up the caller's time.
func (c *conn) resetInGreen(ctx context.Context) error {
	inTime := ctx.Err() == nil
	err := c.reset(ctx)
	if err != nil && inTime && adapter.Expired(ctx) {
		permit, _ := c.breaker.Allow(context.WithoutCancel(ctx))
		permit.Done(c.judge(ctx, err))
	}
	return err
}

// reset returns only driver.ErrBadConn, as database/sql heeds no other error.
func (c *conn) reset(ctx context.Context) error {
	c.resetDue = false
	if err := c.next.(driver.SessionResetter).ResetSession(ctx); err != nil && adapter.Is(err, driver.ErrBadConn) {
		return err
	}
	return nil
}

// pooled forgets the connection's last user.
func (c *conn) pooled() {
	c.fresh, c.inTransaction, c.spoiled, c.resetDue, c.rejection = false, false, false, false, nil
}

func (c *conn) valid() bool {
	validator, ok := c.next.(driver.Validator)
	return !ok || validator.IsValid()
}
