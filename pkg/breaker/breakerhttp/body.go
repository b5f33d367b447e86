package breakerhttp

import (
	"context"
	"io"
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
	// flowing is whether any of it has come.
	flowing bool

	// expiry is ctx.Done, if ctx has a deadline.
	expiry <-chan struct{}
	// pace has a deadline only if the body's length is unknown. One of known length
	// is not a stream, and must arrive in time.
	pace adapter.Pace
}

func (b *body) Read(p []byte) (int, error) {
	late := hasFired(b.expiry)
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.end(b.judge(err, late))
	} else if n > 0 {
		b.flowing = true
		b.pace.Note()
	}
	return n, err
}

// judge is given late if the caller began to read only after its context had ended.
func (b *body) judge(err error, late bool) error {
	if err == io.EOF { //nolint:errorlint // only a bare io.EOF is the end
		// A stalled server that sees its caller hang up may still end the body cleanly.
		if err = b.ctx.Err(); err == nil || late {
			return nil
		}
	}
	switch {
	case adapter.Cancelled(b.ctx):
		if b.flowing { // that is how a caller ends a stream
			return nil
		}
	case adapter.Expired(b.ctx) && (late || !b.pace.Stalled()):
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
