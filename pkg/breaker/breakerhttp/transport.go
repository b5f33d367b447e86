package breakerhttp

import (
	"net/http"
	"os"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// Transport is an http.RoundTripper that sends each request through a breaker.
//
// A transport error, a timeout or a status in the breaker's FailOn is a failure. A
// request that cannot be sent as it is, or whose own body is at fault, is ignored.
// The caller gets the response or the error either way. A rejected request is not
// sent, and fails with an error that matches breaker.ErrOpen.
//
// A 2xx response is timed, and holds a probe slot, until its headers arrive. It is
// counted when its body ends or is closed: as a failure if the body broke off or
// stalled, and otherwise as a success.
type Transport struct {
	next http.RoundTripper
	pick Picker
}

// NewTransport guards next, or http.DefaultTransport if that is nil.
func NewTransport(next http.RoundTripper, pick Picker) *Transport {
	if next == nil {
		next = http.DefaultTransport
	}
	return &Transport{next, pick}
}

// exchange is all that a request with a watched body needs, in one allocation.
type exchange struct {
	request http.Request
	upload  upload
	body    timedBody
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	b, err := t.pick(request)
	if err != nil {
		return nil, refuse(request, err)
	}
	if b == nil {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	permit, err := b.Allow(ctx)
	if err != nil {
		return nil, refuse(request, err)
	}
	defer permit.Done(breaker.ErrPanic) // unless it has ended, or gone to the body

	var (
		sending = request
		sent    *upload
		room    *timedBody
	)
	if needsWatching(request) {
		x := &exchange{request: *request}
		x.upload.watch(&x.request, b)
		sending, sent, room = &x.request, &x.upload, &x.body
	}
	response, err := t.next.RoundTrip(sending)
	if response != nil && response.Request == sending {
		response.Request = request
	}

	switch {
	case err != nil && lostAnswer(request, sent, err):
		permit.Done(adapter.ErrNoEvidence)
	case err != nil:
		permit.Done(judgeError(ctx, err, sent))
	case response == nil: // which http.Client reports as the transport's bug
		permit.Done(adapter.ErrNoEvidence)
	case ctx.Err() != nil && !adapter.Cancelled(ctx): // a hung server that sees its caller hang up may still answer
		permit.Done(judgeError(ctx, ctx.Err(), sent))
	case response.StatusCode >= http.StatusBadRequest && sent.explainsAnswer():
		permit.Done(adapter.ErrNoEvidence)
	case response.StatusCode >= http.StatusMultipleChoices:
		permit.Done(judgeStatus(new(answer.Answer), b, response.StatusCode, response.Header))
	case !hasBody(request, response):
		permit.Done(nil)
	default:
		permit.Answered()
		received := wrapBody(ctx, b, response, room)
		received.sent, received.permit = sent, adapter.Move(&permit)
	}
	return response, err
}

func refuse(request *http.Request, err error) error {
	if request.Body != nil {
		_ = request.Body.Close() // a RoundTripper must, even when it fails
	}
	return err
}

// needsWatching reports whether a request's body could be at fault. One in
// memory cannot, and a file's errors have a type of their own. net/http has faster
// ways to send both, which a wrapper would hide.
func needsWatching(request *http.Request) bool {
	_, file := request.Body.(*os.File)
	return request.Body != nil && request.GetBody == nil && !file && request.Body != http.NoBody
}

// hasBody is false also for a connection that has become the caller's.
func hasBody(request *http.Request, response *http.Response) bool {
	return response.Body != nil && response.Body != http.NoBody && response.StatusCode >= http.StatusOK &&
		response.StatusCode != http.StatusNoContent && request.Method != http.MethodHead && request.Method != http.MethodConnect
}

// CloseIdleConnections passes http.Client's method of that name on.
func (t *Transport) CloseIdleConnections() {
	if next, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}
