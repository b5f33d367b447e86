package breakergrpc

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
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
		s := &stream{ctx: ctx, breaker: b, conn: conn}
		if s.permit, err = b.Allow(ctx); err != nil {
			return nil, refusal(err)
		}
		yellow := b.Color() == breaker.Yellow
		s.oneAnswer = desc != nil && !desc.ServerStreams
		s.uploads = s.oneAnswer && desc.ClientStreams
		s.pace = adapter.NewPace(ctx)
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
		if yellow || ctx.Done() != nil {
			opts = append(append(s.opts[:0], opts...), grpc.OnFinish(s.finished))
		}
		s.ClientStream, err = open(ctx, desc, conn, method, opts...)
		returned = true
		if err != nil {
			s.end(err, nil)
			return nil, err
		}
		s.mu.Lock()
		s.opened = true
		s.permit.Streaming()
		s.mu.Unlock()
		if yellow && isOpenEnded(ctx) {
			time.AfterFunc(quietProbe, s.passProbe)
		}
		return s, nil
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
	// oneAnswer is whether the first message is also the last, and uploads whether it
	// comes only when the caller has sent everything.
	oneAnswer, uploads bool

	sentAll atomic.Bool
	// sending and receiving are whether the caller is in SendMsg and RecvMsg, or was
	// when the stream ended. They are kept only under a deadline.
	sending, receiving atomic.Bool

	mu            sync.Mutex
	permit        breaker.Permit
	pace          adapter.Pace
	opened, ended bool
	// answered is written only by RecvMsg, which may so read it without the lock.
	answered bool
}

func (s *stream) SendMsg(m any) error {
	timed := s.pace.Timed()
	if timed {
		s.sending.Store(s.ctx.Err() == nil)
	}
	err := s.ClientStream.SendMsg(m)
	switch {
	case err == io.EOF: //nolint:errorlint // a bare io.EOF leaves the status to RecvMsg
	case err != nil:
		s.end(err, nil)
	case timed:
		if s.sending.Store(false); s.uploads {
			s.notePiece()
		}
	}
	return err
}

func (s *stream) CloseSend() error {
	s.sentAll.Store(true)
	return s.ClientStream.CloseSend()
}

func (s *stream) RecvMsg(m any) error {
	timed := s.pace.Timed()
	if timed {
		s.receiving.Store(s.ctx.Err() == nil)
	}
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == io.EOF: //nolint:errorlint // only a bare io.EOF is a clean end
		s.end(nil, nil)
	case err != nil:
		s.end(err, s.Trailer())
	case s.oneAnswer: // gRPC has read the status too, and the caller will not read again
		s.end(nil, nil)
	case timed || !s.answered:
		s.noteAnswer()
	}
	return err
}

func (s *stream) noteAnswer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pace.Timed() {
		s.receiving.Store(false)
		s.pace.Note()
	}
	if !s.answered {
		s.answered = true
		s.permit.Answered()
	}
}

func (s *stream) notePiece() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.Note()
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
	case s.opened && statusOf(err).Code() == codes.DeadlineExceeded && adapter.Expired(s.ctx) && !s.stalled():
		s.permit.Done(adapter.ErrNoEvidence)
	default:
		s.permit.Done(judge(s.ctx, s.breaker, s.conn, err, trailer))
	}
}

// stalled reports whether the caller had long been waiting for the server.
func (s *stream) stalled() bool {
	waiting := s.sending.Load() || s.receiving.Load() && (!s.uploads || s.sentAll.Load())
	return waiting && s.pace.Stalled()
}
