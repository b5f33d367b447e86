package breakersql

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// stepWait is how long the permit of a step waits for the statement that follows.
const stepWait = 20 * time.Millisecond

// call is one request to the driver. Its permit is zero if it is not counted.
type call struct {
	conn   *conn
	ctx    context.Context
	permit breaker.Permit
	ended  bool
}

// begin admits a request, or returns why it may not be sent.
func (c *conn) begin(ctx context.Context) (call, error) {
	if c.rejection != nil {
		return call{}, adapter.Move(&c.rejection)
	}
	permit, err := c.admit(ctx)
	if err == nil && c.resetDue {
		reset := call{conn: c, ctx: ctx, permit: adapter.Move(&permit)}
		defer reset.failIfUnfinished()
		if err = c.reset(ctx); err != nil {
			reset.end(err)
		}
		permit = adapter.Move(&reset.permit)
	}
	return call{conn: c, ctx: ctx, permit: adapter.Move(&permit)}, err
}

func (c *conn) admit(ctx context.Context) (breaker.Permit, error) {
	if held := c.takeHeld(); held != nil {
		return adapter.Move(held), nil
	}
	switch {
	case !c.inTransaction:
		return c.breaker.Allow(ctx)
	case c.spoiled || c.breaker.Color() != breaker.Green:
		return breaker.Permit{}, nil
	}
	permit, _ := c.breaker.Allow(ctx) // without one, the statement still runs
	return adapter.Move(&permit), nil
}

// endStep ends a request that only leads up to a statement: connecting, resetting,
// preparing or beginning. If these counted as successes, a database that accepts
// them and fails every statement would never show a streak, and would pass every
// probe. So the statement takes over the permit, and the step is a success only if
// none follows.
func (k *call) endStep(err error) {
	if err != nil {
		k.end(err)
		return
	}
	k.ended = true
	c := k.conn
	held := new(breaker.Permit)
	*held = adapter.Move(&k.permit)
	c.held.Store(held)
	if c.heldTimer == nil {
		c.heldTimer = time.AfterFunc(stepWait, c.endHeld)
	} else {
		c.heldTimer.Reset(stepWait)
	}
}

func (c *conn) takeHeld() *breaker.Permit {
	if c.held.Load() == nil {
		return nil
	}
	c.heldTimer.Stop()
	return c.held.Swap(nil)
}

func (c *conn) endHeld() {
	if held := c.held.Swap(nil); held != nil {
		held.Done(nil)
	}
}

// end counts a request by the driver's error.
func (k *call) end(err error) {
	if k.ended {
		return
	}
	if err == driver.ErrSkip { //nolint:errorlint // database/sql compares it so, and then prepares the statement
		k.endStep(nil)
		return
	}
	k.ended = true
	if err != nil {
		err = k.conn.judge(k.ctx, err)
	}
	k.permit.Done(err)
}

// failIfUnfinished is deferred around the driver, to catch its panic.
func (k *call) failIfUnfinished() {
	if !k.ended {
		k.permit.Done(breaker.ErrPanic)
	}
}

// judge returns what the breaker is told of a request that failed with err.
func (c *conn) judge(ctx context.Context, err error) error {
	state := sqlState(err)
	a := &answer.Answer{Err: err, Context: ctx, Outcome: Classify(err), Timeout: state == queryCanceled}
	switch {
	case a.Outcome != breaker.Success && adapter.Expired(ctx):
		a.Outcome, a.Timeout, a.Class = breaker.Failure, true, "timeout"
	case c.next == nil:
		a.Outcome = connectOutcome(state)
	case adapter.Is(err, driver.ErrBadConn):
		// A connection may die while it is idle. database/sql then tries another,
		// and that attempt is the evidence.
		if c.spoiled || !c.fresh && !c.inTransaction {
			return adapter.ErrNoEvidence
		}
		a.Class = "connection closed"
	case a.Outcome == breaker.Ignored && state == "" && !c.spoiled && !c.valid():
		a.Outcome, a.Class = breaker.Failure, "connection closed"
	}
	c.spoiled = c.spoiled || a.Outcome == breaker.Failure || ctx.Err() != nil
	return a
}
