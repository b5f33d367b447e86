package breakerhttp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// writer follows a handler's response, and ends its call. Ending a permit again
// does nothing, so the first verdict stands.
type writer struct {
	http.ResponseWriter
	breaker  *breaker.Breaker
	ctx      context.Context
	permit   breaker.Permit
	received *upload // nil if the request has no body
	pace     adapter.Pace
	answer   answer.Answer
	// answered is whether the status is set, and clientGone whether a write has failed.
	answered, clientGone bool
}

func (w *writer) setStatus(status int) {
	if !w.answered {
		w.startStream(status)
	}
}

func (w *writer) startStream(status int) {
	w.judge(status)
	w.permit.Answered()
}

// judge ends the call, unless the status is a good one and came in time.
func (w *writer) judge(status int) {
	w.answered = true
	if w.received != nil {
		w.closeIfOverLimit(status)
	}
	switch gone := w.ctx.Err(); {
	case gone != nil:
		w.permit.Done(judgeError(w.ctx, gone, w.received))
	case status >= http.StatusBadRequest && w.received.explainsAnswer():
		w.permit.Done(adapter.ErrNoEvidence)
	case status >= http.StatusMultipleChoices:
		w.permit.Done(judgeStatus(&w.answer, w.breaker, status, w.Header()))
	}
}

// closeIfOverLimit does what a handler's http.MaxBytesReader cannot. At its limit
// it has the server close the connection, but only through the server's own writer.
// Its last Read always fills the buffer, so after such a Read, and short of a whole
// body and a good status, a reader of ours passes a limit in its place.
func (w *writer) closeIfOverLimit(status int) {
	state := w.received.load()
	if state&(filled|waiting) == filled && (state&finished == 0 || status >= http.StatusBadRequest) {
		_, _ = http.MaxBytesReader(w.ResponseWriter, io.NopCloser(strings.NewReader("x")), 0).Read(make([]byte, 1))
	}
}

func (w *writer) endInReturn() {
	switch {
	case !w.answered:
		w.judge(http.StatusOK)
	case !w.pace.Started() || w.clientGone || !adapter.Expired(w.ctx):
	case w.pace.Stalled(w.ctx):
		w.permit.Done(judgeError(w.ctx, context.DeadlineExceeded, w.received))
	default:
		w.permit.Done(adapter.ErrNoEvidence)
	}
	w.permit.Done(nil)
}

// endInPanic allows for httputil.ReverseProxy, which panics when a copy fails at
// either end.
func (w *writer) endInPanic() {
	if w.clientGone || adapter.Cancelled(w.ctx) || w.received.explainsAnswer() || w.answered && adapter.Expired(w.ctx) && !w.pace.Stalled(w.ctx) {
		w.permit.Done(adapter.ErrNoEvidence)
	}
	w.permit.Done(breaker.ErrPanic)
}

func (w *writer) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.setStatus(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.setStatus(http.StatusOK)
	n, err := w.ResponseWriter.Write(p)
	if err != nil || w.pace.Due() {
		w.wrote(err)
	}
	return n, err
}

// WriteString keeps io.WriteString from copying.
func (w *writer) WriteString(s string) (int, error) {
	w.setStatus(http.StatusOK)
	n, err := io.WriteString(w.ResponseWriter, s)
	w.wrote(err)
	return n, err
}

func (w *writer) wrote(err error) {
	if w.pace.Note(); err != nil {
		w.clientGone = true
	}
}

// ReadFrom keeps the server's sendfile path. The first bytes go through Write,
// because a reader that fails at once leaves the handler free to set a status.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	var head int64
	if !w.answered {
		var err error
		if head, err = io.Copy(writeOnly{w}, io.LimitReader(r, headSize)); err != nil || head < headSize {
			return head, err
		}
	}
	if w.pace.Started() && !isFile(r) {
		source := &pacedReader{source: r, pace: &w.pace}
		rest, err := io.Copy(w.ResponseWriter, source)
		if !source.dry {
			w.pace.Note()
		}
		return head + rest, err
	}
	rest, err := io.Copy(w.ResponseWriter, r)
	w.pace.Note()
	return head + rest, err
}

// isFile reports whether r is a file or a part of one, which does not stall.
func isFile(r io.Reader) bool {
	if limited, ok := r.(*io.LimitedReader); ok {
		r = limited.R
	}
	_, ok := r.(fs.File)
	return ok
}

// pacedReader shows the pace of a copy: each Read means that the piece before has
// been written.
type pacedReader struct {
	source io.Reader
	pace   *adapter.Pace
	// dry is whether the last Read gave nothing to write.
	dry bool
}

func (r *pacedReader) Read(p []byte) (int, error) {
	if !r.dry {
		r.pace.Note()
	}
	n, err := r.source.Read(p)
	r.dry = n == 0
	return n, err
}

// headSize is what net/http reads to guess a content type.
const headSize = 512

// writeOnly hides ReadFrom from io.Copy.
type writeOnly struct{ io.Writer }

// Flush implements http.Flusher.
func (w *writer) Flush() { _ = w.FlushError() }

// FlushError is what http.ResponseController calls.
func (w *writer) FlushError() error {
	w.setStatus(http.StatusOK)
	err := http.NewResponseController(w.ResponseWriter).Flush()
	w.clientGone = w.clientGone || err != nil && !errors.Is(err, http.ErrNotSupported)
	return err
}

// Hijack implements http.Hijacker.
func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.answered = true
		w.permit.Done(nil)
	}
	return conn, buffered, err
}

// CloseNotify implements http.CloseNotifier, which Gin's streams need.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(http.CloseNotifier); ok { //nolint:staticcheck // deprecated, and still in use
		return notifier.CloseNotify()
	}
	closed := make(chan bool, 1)
	context.AfterFunc(w.ctx, func() { closed <- true })
	return closed
}

// Push implements http.Pusher.
func (w *writer) Push(target string, options *http.PushOptions) error {
	if pusher, ok := w.ResponseWriter.(http.Pusher); ok {
		return pusher.Push(target, options)
	}
	return http.ErrNotSupported
}

// Unwrap lets http.ResponseController reach the server's writer.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
