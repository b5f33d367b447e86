package breakerhttp

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// body is a good response's body, which ends its call. It holds no timer and no
// goroutine, so one that is never closed is simply collected. Close may be called
// during a Read.
type body struct {
	io.ReadCloser
	ctx    context.Context
	sent   *upload
	permit breaker.Permit
	ended  atomic.Bool
	// flowing is whether any of it has come, and late whether the caller began a Read
	// only after its context had ended.
	flowing, late bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.end(b.judge(err, nil))
	} else if n > 0 {
		b.flowing = true
	}
	return n, err
}

// timedBody is a body whose context has a deadline.
type timedBody struct {
	body
	expiry <-chan struct{} // ctx.Done
	// pace is started only if the body's length is unknown. One of known length
	// is not a stream, and must arrive in time.
	pace adapter.Pace
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.pace.Due() || !b.pace.Started() { // otherwise it flows, and being late changes nothing
		b.late = isClosed(b.expiry)
	}
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.end(b.judge(err, &b.pace))
	} else if n > 0 {
		if b.flowing = true; b.pace.Due() {
			b.pace.Note()
		}
	}
	return n, err
}

// wrapBody gives a response a body that will end its call, and returns that. It uses
// the room that it is given, if any.
func wrapBody(ctx context.Context, guard *breaker.Breaker, response *http.Response, room *timedBody) (b *body) {
	inner := response.Body
	switch expiry := expiryOf(ctx); {
	case expiry != nil:
		if room == nil {
			room = new(timedBody)
		}
		if room.expiry = expiry; response.ContentLength < 0 {
			room.pace.Start(guard)
		}
		b, response.Body = &room.body, room
	case room != nil:
		b, response.Body = &room.body, &room.body
	default:
		b = new(body)
		response.Body = b
	}
	b.ReadCloser, b.ctx = inner, ctx
	return b
}

// judge is given a pace if the body has a deadline.
func (b *body) judge(err error, pace *adapter.Pace) error {
	if err == io.EOF { //nolint:errorlint // only a bare io.EOF is the end
		// A stalled server that sees its caller hang up may still end the body cleanly.
		if err = b.ctx.Err(); err == nil || b.late {
			return nil
		}
	}
	switch {
	case adapter.Cancelled(b.ctx):
		if b.flowing { // that is how a caller ends a stream
			return nil
		}
	case adapter.Expired(b.ctx) && (b.late || pace == nil || !pace.Stalled(b.ctx)):
		return adapter.ErrNoEvidence
	}
	return judgeError(b.ctx, err, b.sent)
}

func (b *body) Close() error {
	b.end(nil)
	return b.ReadCloser.Close()
}

func (b *body) end(err error) {
	if !b.ended.Load() && b.ended.CompareAndSwap(false, true) {
		b.permit.Done(err)
	}
}
