package breakergrpc

import (
	"context"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

const (
	// quietProbe is how long an open-ended probe must stay open to be a good one.
	quietProbe = time.Second
	// openEnded is the furthest deadline that a silent probe is waited for.
	openEnded = 30 * time.Second
)

// StreamClientInterceptor sends the opening of each stream through a breaker. A
// rejected stream is not opened; its error has code Unavailable and matches
// breaker.ErrOpen.
//
// A stream is timed until it is open, and counted when it ends, by its status. One
// that its caller cancels after a message is a success. One that reaches its
// deadline is a failure only if it had stalled, and was waiting for the server.
//
// A probe passes at its first message. It may be a watch with nothing to say, or a
// long upload, so one with no deadline in the next 30 seconds also passes once it
// has been open for a second.
func StreamClientInterceptor(pick Picker) grpc.StreamClientInterceptor {
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		b, err := pick(ctx, method)
		if err != nil {
			return nil, err
		}
		if b == nil {
			return open(ctx, desc, conn, method, opts...)
		}
		s, guarded := newStream(ctx)
		if s.permit, err = b.Allow(ctx); err != nil {
			return nil, refusal(err)
		}
		s.breaker, s.conn = b, conn
		s.oneAnswer = desc != nil && !desc.ServerStreams
		s.uploads = s.oneAnswer && desc.ClientStreams
		returned := false
		defer func() {
			if !returned {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.permit.Done(breaker.ErrPanic)
			}
		}()
		// OnFinish tells of a stream that ends while no one reads it. One that cannot
		// be cancelled must be read to its end, so only a probe needs that.
		yellow := b.Color() == breaker.Yellow
		told := yellow || ctx.Done() != nil
		if told {
			opts = append(append(s.opts[:0], opts...), grpc.OnFinish(s.finished))
		}
		s.ClientStream, err = open(ctx, desc, conn, method, opts...)
		returned = true
		if err != nil {
			s.end(err, nil)
			return nil, err
		}
		if told { // otherwise no other goroutine has it yet
			s.mu.Lock()
			defer s.mu.Unlock()
		}
		s.opened = true
		s.permit.Streaming()
		if yellow && isOpenEnded(ctx) {
			time.AfterFunc(quietProbe, s.passProbe)
		}
		return guarded, nil
	}
}

func isOpenEnded(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > openEnded
}

// stream follows a call to its end. One goroutine may send while another receives,
// and gRPC's own may end it.
type stream struct {
	grpc.ClientStream
	ctx     context.Context
	breaker *breaker.Breaker
	conn    *grpc.ClientConn
	opts    [2]grpc.CallOption // saves most calls an allocation
	// timed is the timedStream that this is part of, or nil.
	timed *timedStream
	// oneAnswer is whether the first message is also the last, and uploads whether it
	// comes only when the caller has sent everything.
	oneAnswer, uploads bool

	mu            sync.Mutex
	opened, ended bool
	// answered is written only by RecvMsg, which may so read it without the lock.
	answered bool
	permit   breaker.Permit
}

// newStream returns a stream, and what its caller is given: the same, or one that
// also follows its pace.
func newStream(ctx context.Context) (*stream, grpc.ClientStream) {
	if pace := adapter.NewPace(ctx); pace.Timed() {
		t := &timedStream{pace: pace}
		t.ctx, t.timed = ctx, t
		return &t.stream, t
	}
	s := &stream{ctx: ctx}
	return s, s
}

func (s *stream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err != nil && err != io.EOF { //nolint:errorlint // a bare io.EOF leaves the status to RecvMsg
		s.end(err, nil)
	}
	return err
}

func (s *stream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err != nil || !s.answered {
		s.received(err)
	}
	return err
}

// received takes in the first message, or the end.
func (s *stream) received(err error) {
	switch {
	case err == io.EOF: //nolint:errorlint // only a bare io.EOF is a clean end
		s.end(nil, nil)
	case err != nil:
		s.end(err, s.Trailer())
	case s.oneAnswer: // gRPC has read the status too, and the caller will not read again
		s.end(nil, nil)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.answered = true
		s.permit.Answered()
	}
}

func (s *stream) passProbe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.permit.Answered()
}

// finished may run under gRPC's lock, where trailers cannot be read. So it leaves
// a refusal, whose trailers say how long to wait, to the method that returns it.
func (s *stream) finished(err error) {
	if err == nil || !isRefusal(statusOf(err).Code()) {
		s.end(err, nil)
	}
}

func (s *stream) end(err error, trailer metadata.MD) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	s.ended = true
	switch {
	case err == nil, s.answered && adapter.Cancelled(s.ctx): // that is how a caller ends a watch
		s.permit.Done(nil)
	case s.opened && s.timed != nil && statusOf(err).Code() == codes.DeadlineExceeded && adapter.Expired(s.ctx) && !s.timed.stalled():
		s.permit.Done(adapter.ErrNoEvidence)
	default:
		s.permit.Done(judge(s.ctx, s.breaker, s.conn, err, trailer))
	}
}
