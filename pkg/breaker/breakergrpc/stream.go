package breakergrpc

import (
	"context"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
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
		s, guarded := newStream(ctx, b)
		if s.permit, err = b.Allow(ctx); err != nil {
			return nil, refusal(err)
		}
		s.breaker, s.conn = b, conn
		s.oneAnswer = desc != nil && !desc.ServerStreams
		s.uploads = s.oneAnswer && desc.ClientStreams
		returned := false
		defer func() {
			if !returned {
				s.permit.Done(breaker.ErrPanic)
			}
		}()
		// A stream that cannot be cancelled must be read to its end, so only a probe needs a notice.
		yellow := b.Color() == breaker.Yellow
		if yellow || ctx.Done() != nil {
			s.notice = notices.Get().(*notice)
			opts = append(append(s.opts[:0], opts...), s.notice.option)
		}
		s.ClientStream, err = open(ctx, desc, conn, method, opts...)
		returned = true
		if err != nil {
			s.end(err, nil)
			return nil, err
		}
		s.permit.Streaming()
		if s.notice != nil {
			s.notice.stream.Store(s)
			if yellow || ctx.Err() != nil { // gRPC may have called before that
				s.endIfAbandoned()
			}
		}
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
	notice  *notice            // nil if it needs none
	// timed is the timedStream that this is part of, or nil.
	timed *timedStream
	// oneAnswer is whether the first message is also the last, and uploads whether it
	// comes only when the caller has sent everything.
	oneAnswer, uploads bool

	// The rest is under mu. answered is written only by RecvMsg, which may so read it without.
	answered, ended bool
	mu              sync.Mutex
	permit          breaker.Permit
}

// newStream returns a stream, and what its caller is given: the same, or one that
// also follows its pace.
func newStream(ctx context.Context, b *breaker.Breaker) (*stream, grpc.ClientStream) {
	if adapter.HasDeadline(ctx) {
		t := new(timedStream)
		t.ctx, t.timed = ctx, t
		t.pace.Start(b)
		return &t.stream, t
	}
	s := &stream{ctx: ctx}
	return s, s
}

func (s *stream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err != nil {
		s.notSent(err)
	}
	return err
}

func (s *stream) notSent(err error) {
	if err != io.EOF { //nolint:errorlint // a bare io.EOF leaves the status to RecvMsg
		s.end(err, nil)
	}
}

func (s *stream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err != nil || !s.answered {
		s.received(err)
	}
	return err
}

// received takes in a message, or the end.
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
		if !s.answered {
			s.answered = true
			s.permit.Answered()
		}
		if s.timed != nil {
			s.timed.pace.Note()
		}
	}
}

func (s *stream) passProbe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.permit.Answered()
}

// end counts the stream by the error that ended it, unless it has been counted.
func (s *stream) end(err error, trailer metadata.MD) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	s.ended = true
	if s.notice != nil {
		s.notice.release()
	}
	switch {
	case err == nil, s.answered && adapter.Cancelled(s.ctx): // that is how a caller ends a watch
		s.permit.Done(nil)
	case err == adapter.ErrNoEvidence: //nolint:errorlint // it is never wrapped
		s.permit.Done(err)
	default:
		s.permit.Done(judge(s.ctx, s.breaker, s.conn, err, trailer))
	}
}
