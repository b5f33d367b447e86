package sidecar

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// upload is a request's body, which notes how it ended. One goroutine reads it while another asks.
type upload struct {
	io.ReadCloser
	ended, broken, closed atomic.Bool
	// waiting is whether a Read is waiting for the caller, or was when it failed.
	waiting atomic.Bool
	// readAt is when a Read last returned, by clock. It is zero before the first.
	readAt atomic.Int64
}

var clock = stopwatch.Start()

func (u *upload) Read(p []byte) (int, error) {
	// The transport reads once more to check the length. By then the server may have closed
	// the body, and that error would close the connection on which the response is coming.
	if u.ended.Load() {
		return 0, io.EOF
	}
	u.waiting.Store(true)
	n, err := u.ReadCloser.Read(p)
	u.readAt.Store(int64(clock.Now()))
	u.waiting.Store(err != nil && err != io.EOF)
	if err == io.EOF {
		u.ended.Store(true)
	} else if err != nil && !u.closed.Load() {
		u.broken.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.ReadCloser.Close()
}

func (u *upload) finished() bool { return u.ReadCloser == nil || u.ended.Load() }

// underWay reports whether the caller has more to send, and the upstream is waiting for
// it or has taken some since the given time.
func (u *upload) underWay(since time.Time) bool {
	return !u.finished() && (u.waiting.Load() || clock.Time(circuit.Instant(u.readAt.Load())).After(since))
}
