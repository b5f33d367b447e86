package breakerhttp

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

const (
	// slowUpload is how long an upload must take before a server may have tired of it.
	slowUpload = 50 * time.Millisecond
	// largeUpload is the size from which a server may hang up on an upload that it
	// has refused, and its answer be lost.
	largeUpload = 64 << 10
)

// upload watches a request's body, to tell when a call went wrong on the caller's
// side. One goroutine reads it, while another may ask about it. A nil upload
// explains nothing.
type upload struct {
	io.ReadCloser
	// expiry is the request's ctx.Done, if it has a deadline.
	expiry <-chan struct{}
	// length is the declared one. It is not positive if unknown.
	length, read int64
	// pulse dates began and dryAt. began may be read once state says started.
	pulse *pulse.Pulse
	began circuit.Instant
	// dryAt is when the body last had no more to give: it ended, or left a buffer unfilled.
	dryAt atomic.Int64
	state atomic.Uint32
	// closed is whether Close was called, after which Read's errors are only its echo.
	closed atomic.Bool
}

// The flags of an upload's state.
const (
	started  = 1 << iota
	waiting  // a Read is waiting for the caller, or was when the call ended
	finished // all of the body has been read
	broken   // a Read failed, or the length was not the declared one
	large    // it is over largeUpload
	filled   // the last Read filled its buffer
)

// watch puts u in the place of the body of r, which must be a copy.
func (u *upload) watch(r *http.Request, b *breaker.Breaker) {
	u.ReadCloser, u.expiry, u.length, u.pulse = r.Body, expiryOf(r.Context()), r.ContentLength, pulse.Of(b)
	r.Body = u
}

func expiryOf(ctx context.Context) <-chan struct{} {
	if adapter.HasDeadline(ctx) {
		return ctx.Done()
	}
	return nil
}

func hasFired(expiry <-chan struct{}) bool { return expiry != nil && isClosed(expiry) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (u *upload) Read(p []byte) (int, error) {
	was := u.state.Load()
	if was == 0 {
		_, u.began = u.pulse.Date()
	}
	if was&finished == 0 { // net/http reads on after that, to check the length
		u.state.Store(was | started | waiting)
	}
	n, err := u.ReadCloser.Read(p)
	u.read += int64(n)

	state := was&(finished|broken) | started
	switch known := u.length > 0; {
	case err != nil && err != io.EOF && u.closed.Load():
		state |= waiting
	case err != nil && err != io.EOF, known && (u.read > u.length || err != nil && u.read < u.length):
		state |= broken
	case was&finished != 0:
		return n, err
	case err != nil, known && u.read == u.length:
		state |= finished
	case hasFired(u.expiry):
		state |= waiting
	}
	if max(u.read, u.length) > largeUpload {
		state |= large
	}
	if n == len(p) {
		state |= filled
	}
	if state&(filled|finished) != filled {
		_, now := u.pulse.Date()
		u.dryAt.Store(int64(now))
	}
	u.state.Store(state)
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.ReadCloser.Close()
}

func (u *upload) load() uint32 {
	if u == nil {
		return 0
	}
	return u.state.Load()
}

// took returns how long the upload has taken, if that is most of the time since it
// began, and otherwise zero.
func (u *upload) took(state uint32) time.Duration {
	if state&(started|finished) == started {
		return u.pulse.Clock().Real().Sub(u.began)
	}
	return u.heldUp(state)
}

// heldUp is took for only the time until the call last had to wait for the body. It
// does not go by waiting alone, since a call can end between two Reads of a slow one.
func (u *upload) heldUp(state uint32) time.Duration {
	if state&started == 0 {
		return 0
	}
	elapsed := u.pulse.Clock().Real().Sub(u.began)
	switch untilDry := circuit.Instant(u.dryAt.Load()).Sub(u.began); {
	case state&(waiting|finished) == waiting:
		return elapsed
	case untilDry > elapsed/2:
		return untilDry
	}
	return 0
}

// explainsAnswer reports whether the upload accounts for a bad answer: it broke,
// or the server gave up waiting for it.
func (u *upload) explainsAnswer() bool {
	state := u.load()
	return state&broken != 0 || state&finished == 0 && u.heldUp(state) >= slowUpload
}

// explainsTimeout reports whether the upload accounts for the call's running out of time.
func (u *upload) explainsTimeout() bool {
	state := u.load()
	return state&broken != 0 || u.heldUp(state) > 0
}

// explainsHangUp reports whether the upload accounts for the server's hanging up.
func (u *upload) explainsHangUp() bool {
	state := u.load()
	return state&broken != 0 || state&(large|finished) == large || u.took(state) >= slowUpload
}
