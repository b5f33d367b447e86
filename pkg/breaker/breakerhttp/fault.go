package breakerhttp

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// mistakes are net/http's words for a request that cannot be sent as it is. It
// has no types for them.
var mistakes = []string{
	"http: nil Request.",
	"http: no Host in request URL",
	"unsupported protocol scheme",
	"net/http: invalid method",
	"net/http: invalid header",
	"net/http: invalid trailer",
	"invalid Trailer key",
	"invalid Host header",
	"can't write control character in Request.URL",
	"http: Request.ContentLength=",
	"http: ContentLength=",
	"idna: ",
	"http2: invalid ",
	"http2: unsupported scheme",
	"http2: unencrypted HTTP/2 not enabled",
	"request header list larger than peer's advertised limit",
	"request body larger than specified content length",
	"extended connect not supported by peer",
	// HTTP/2's answers to a malformed request, and to headers far over the limit.
	"PROTOCOL_ERROR; received from peer",
	"ErrCode=PROTOCOL_ERROR",
	"ErrCode:PROTOCOL_ERROR",
	"ErrCode=COMPRESSION_ERROR",
	"ErrCode:COMPRESSION_ERROR",
	// A server that is being replaced asked for the request to be sent again.
	"Server's graceful shutdown GOAWAY",
	// The caller closed Request.Cancel.
	"net/http: request canceled",
}

// classes names the failures for which net/http has only words.
var classes = []struct{ phrase, class string }{
	{"http: server closed idle connection", "connection closed"}, // also said of one just accepted
	{"malformed ", "malformed response"},
	{"bad Content-Length", "malformed response"},
	{"chunk length", "malformed response"},
	{"gzip: ", "malformed response"},
	{"flate: ", "malformed response"},
	{"server response headers exceeded", "response headers too large"},
	{"response header list larger", "response headers too large"},
	{"stream error: ", "HTTP/2 stream reset"},
	{"GOAWAY", "HTTP/2 connection closed"},
	{"http2: client connection lost", "HTTP/2 connection lost"},
	{"connection error: ", "HTTP/2 protocol error"},
}

// judgeError returns what the breaker is told of a request, or of its response's
// body, that failed with err.
func judgeError(ctx context.Context, err error, sent *upload) error {
	if adapter.Cancelled(ctx) {
		return err // which the breaker ignores
	}
	// Past the deadline the error may say anything: http.Client.Timeout ends a
	// request in two ways at once, and one of them says only "request canceled".
	expired := adapter.Expired(ctx)
	if expired || ctx.Err() != nil || adapter.Find(err, isTimeout) {
		if sent.explainsTimeout() {
			return adapter.ErrNoEvidence
		}
		if expired && !adapter.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
		return err
	}
	text := adapter.Text(err)
	if sent.explainsHangUp() || adapter.ContainsAny(text, mistakes) || adapter.Find(err, isMistake) {
		return adapter.ErrNoEvidence
	}
	for _, c := range classes {
		if strings.Contains(text, c.phrase) {
			return &answer.Answer{Err: err, Outcome: breaker.Failure, Class: c.class}
		}
	}
	return err
}

// lostAnswer reports whether a server may have refused a request and closed without
// reading the rest, so that the error of a later write overtook its answer.
func lostAnswer(request *http.Request, sent *upload, err error) bool {
	return (sent.load()&started != 0 || request.ContentLength > largeUpload) && adapter.Find(err, func(err error) bool {
		failed, ok := err.(*net.OpError) //nolint:errorlint // adapter.Find unwraps
		return ok && !failed.Timeout() && (failed.Op == "write" || failed.Op == "read" && sent == nil)
	})
}

func isTimeout(err error) bool {
	timed, ok := err.(interface{ Timeout() bool })
	return ok && timed.Timeout()
}

func isMistake(err error) bool {
	switch err.(type) { //nolint:errorlint // adapter.Find unwraps
	case *http.MaxBytesError, *net.AddrError, *fs.PathError:
		return true
	}
	return false
}
