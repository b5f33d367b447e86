package sidecar

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
)

const (
	// streamAfter is how long a call that may be a watch or an upload is timed. On the
	// wire, nothing tells those from a unary call that is slow.
	streamAfter = time.Second
	// hangUpSlack is how near its deadline the end of a call is put down to that deadline. The
	// proxy's copy is late by as long as the request waited to be read, such as in a throttled container.
	hangUpSlack = 250 * time.Millisecond
)

// grpcTransport passes gRPC's bytes on as they are, and has breakergrpc judge each
// call by showing it as a grpc.ClientStream.
type grpcTransport struct {
	next http.RoundTripper
	pick func(*http.Request) *breaker.Breaker
}

var anyMethod = grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

func (t *grpcTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c := &grpcCall{next: t.next, caller: request.Context(), began: time.Now(), answered: make(chan struct{})}
	c.ctx, c.cancel = withGRPCDeadline(request)
	if c.request = request.WithContext(c.ctx); request.Body != nil {
		c.upload.ReadCloser, c.request.Body = request.Body, &c.upload
	}
	guard := breakergrpc.StreamClientInterceptor(breakergrpc.Fixed(t.pick(request)))
	stream, err := guard(c.ctx, &anyMethod, nil, request.URL.Path, c.open)
	if !c.sent {
		defer c.cancel()
		return nil, errors.Join(c.ctx.Err(), err)
	}
	<-c.answered
	if c.err == nil && c.ended == nil {
		c.response.Body = &grpcBody{ReadCloser: c.response.Body, call: c, stream: stream}
		return c.response, nil
	}
	if stream != nil {
		_ = stream.RecvMsg(receive(func() error { return c.ended }))
	}
	if c.err != nil {
		c.cancel()
	} else {
		context.AfterFunc(c.caller, c.cancel) // a plain HTTP error has a body still to be read
	}
	return c.response, c.err
}

// withGRPCDeadline returns the context of a call. The caller's deadline passes a moment
// before this copy of it, and the caller then hangs up. That must count as a timeout,
// and not as a cancellation.
func withGRPCDeadline(request *http.Request) (context.Context, context.CancelFunc) {
	timeout, ok := parseTimeout(request.Header.Get("Grpc-Timeout"))
	if !ok {
		return context.WithCancel(request.Context())
	}
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(request.Context()), deadline)
	context.AfterFunc(request.Context(), func() {
		if time.Until(deadline) > min(hangUpSlack, timeout/4) {
			cancel()
		}
	})
	return ctx, cancel
}

// grpcCall is the grpc.ClientStream that breakergrpc follows. Of its methods, only
// those below are used.
type grpcCall struct {
	grpc.ClientStream
	next    http.RoundTripper
	request *http.Request
	upload  upload
	began   time.Time
	// caller ends when the caller hangs up, and ctx as withGRPCDeadline says.
	caller, ctx context.Context
	cancel      context.CancelFunc
	// sent is whether the breaker let the call run.
	sent bool

	// answered is closed once the fields below are set.
	answered chan struct{}
	response *http.Response
	err      error
	// ended is what RecvMsg is to return, if the call ended with no message.
	ended error
}

// open is a grpc.Streamer. The call is timed until it returns.
func (c *grpcCall) open(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	c.sent = true
	go func() {
		defer close(c.answered)
		if c.response, c.err = c.next.RoundTrip(c.request); c.err != nil { //nolint:bodyclose // httputil closes it
			c.ended = c.statusOfError(c.err)
			c.err = errors.Join(c.ctx.Err(), c.err)
		} else {
			c.ended = c.excuseUpload(statusOfHeaders(c.response))
		}
	}()
	select {
	case <-c.answered:
	case <-time.After(streamAfter):
		if _, limited := c.ctx.Deadline(); !limited || c.upload.waiting.Load() {
			return c, nil
		}
		<-c.answered
	}
	// An error from here is neither timed nor taken for a stream's. But only a stream has
	// trailers, which may say how long to wait.
	if c.ended == nil || c.ended == io.EOF || len(c.Trailer()) > 0 { //nolint:errorlint // only a bare io.EOF is OK
		return c, nil
	}
	return nil, c.ended
}

// receive is the message that is given to RecvMsg: the step that it is to run.
type receive func() error

func (c *grpcCall) RecvMsg(step any) error { return step.(receive)() }

func (c *grpcCall) Trailer() metadata.MD {
	const pushback = "Grpc-Retry-Pushback-Ms"
	if c.response == nil {
		return nil
	}
	for _, header := range []http.Header{c.response.Trailer, c.response.Header} {
		if wait := header.Get(pushback); wait != "" {
			return metadata.Pairs(pushback, wait)
		}
	}
	return nil
}

// statusOfError returns the status of a call that broke.
func (c *grpcCall) statusOfError(err error) error {
	if c.caller.Err() != nil || c.upload.broken.Load() {
		select { // to learn whether the caller hung up for its deadline
		case <-c.ctx.Done():
		case <-time.After(hangUpSlack):
			c.cancel()
		}
	}
	return c.excuseUpload(statusOfBreak(c.ctx, err))
}

// excuseUpload blames no server if the call's own deadline passed while its caller was still
// sending, unless the server read nothing in the second half of the call. A server that has read
// all there is and stays silent may have hung, but may as well be waiting for the next message.
func (c *grpcCall) excuseUpload(err error) error {
	deadline, limited := c.ctx.Deadline()
	expired := limited && time.Until(deadline) <= hangUpSlack && status.Code(err) == codes.DeadlineExceeded
	if expired && c.upload.underWay(c.began.Add(deadline.Sub(c.began)/2)) {
		return breaker.Ignore(err)
	}
	return err
}

// grpcBody is a response's messages. It ends its call when the trailers come.
type grpcBody struct {
	io.ReadCloser
	call   *grpcCall
	stream grpc.ClientStream
}

func (b *grpcBody) Read(p []byte) (n int, err error) {
	c := b.call
	_ = b.stream.RecvMsg(receive(func() error {
		if n, err = b.ReadCloser.Read(p); err == nil {
			return nil
		} else if err == io.EOF {
			return c.excuseUpload(statusOfTrailers(c.response.Trailer))
		}
		// The caller gets the status that it would have made itself, and not a bare reset.
		broke := c.statusOfError(err)
		c.response.Trailer, err = trailersOf(broke), io.EOF
		return broke
	}))
	return n, err
}

// Close ends a call whose caller has stopped reading, and does nothing to one that has ended.
func (b *grpcBody) Close() error {
	b.call.cancel()
	_ = b.stream.RecvMsg(receive(func() error { return statusOfBreak(b.call.ctx, nil) }))
	return b.ReadCloser.Close()
}
