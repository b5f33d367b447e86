package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// stallTimeout is how long an upstream may take none of an upload, on a route with no timeout.
// There must be a limit, since a caller's hanging up is not seen while its upload is not read.
const stallTimeout = time.Minute

// errStalled counts, and is answered, as any other timeout.
var errStalled = fmt.Errorf("the upstream stopped reading the request: %w", os.ErrDeadlineExceeded)

// limitStalls fails a request whose upstream stops reading it and does not answer.
// ResponseHeaderTimeout cannot, as it starts only when all of a request has been written.
func (r *route) limitStalls(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if request.Body == nil {
			return next.RoundTrip(request)
		}
		ctx, cancel := context.WithCancelCause(request.Context()) // it must last as long as the response
		body := &watchdog{ReadCloser: request.Body, timeout: r.Timeout, cancel: cancel}
		request = request.WithContext(ctx)
		request.Body = body
		response, err := next.RoundTrip(request)
		if stalled := body.stop(); !stalled {
			return response, err
		}
		if err == nil { // it came as its context was cancelled, so its body is lost
			_ = response.Body.Close()
		}
		return nil, errStalled
	})
}

// watchdog is a request's body that times the gaps between Reads, in which the transport
// is writing to the upstream. The time within a Read is the caller's.
type watchdog struct {
	io.ReadCloser
	// timeout is the route's, or zero.
	timeout time.Duration
	cancel  context.CancelCauseFunc

	mu               sync.Mutex
	timer            *time.Timer
	stopped, stalled bool
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.pause()
	n, err := w.ReadCloser.Read(p)
	// The last piece can stall too, but what follows may as well be the wait for an
	// answer, which only a route's own timeout may limit.
	if err == nil || w.timeout > 0 {
		w.restart()
	}
	return n, err
}

func (w *watchdog) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch limit := cmp.Or(w.timeout, stallTimeout); {
	case w.stopped:
	case w.timer == nil:
		w.timer = time.AfterFunc(limit, w.expire)
	default:
		w.timer.Reset(limit)
	}
}

func (w *watchdog) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.stalled = true
		w.cancel(errStalled)
	}
}

// stop ends the watch, and reports whether it has cancelled the request.
func (w *watchdog) stop() (stalled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
	return w.stalled
}
