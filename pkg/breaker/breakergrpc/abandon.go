package breakergrpc

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// A caller may cancel a stream, or close its connection, and never read it again.
// The stream must still be counted, and free its probe slot.

// What gRPC would return to a caller that did read.
var (
	errCancelled = status.Error(codes.Canceled, context.Canceled.Error())
	errDeadline  = status.Error(codes.DeadlineExceeded, context.DeadlineExceeded.Error())
)

// notice is a grpc.OnFinish callback, which is reused to save each stream an allocation.
// A call of it only has the stream look at itself, since it may be about one of several
// attempts by an interceptor further in, or about a stream that had the notice earlier.
type notice struct {
	option grpc.CallOption
	stream atomic.Pointer[stream]
	// unwatch undoes watchContext, and is nil before that. It is under the lock of the stream that has the notice.
	unwatch func() bool
}

var notices sync.Pool

func init() {
	notices.New = func() any {
		n := new(notice)
		n.option = grpc.OnFinish(n.finished)
		return n
	}
}

func (n *notice) finished(err error) {
	if s := n.stream.Load(); err != nil && s != nil && !s.endIfAbandoned() {
		s.watchContext() // its status may never be read, and gRPC will not call again
	}
}

// endIfAbandoned reports whether the stream's context has ended or its connection is closed.
func (s *stream) endIfAbandoned() bool {
	switch gone := s.ctx.Err(); {
	case gone == context.DeadlineExceeded && s.timed != nil:
		s.timed.expire(false, errDeadline)
	case gone != nil:
		s.end(errCancelled, nil)
	case s.conn != nil && s.conn.GetState() == connectivity.Shutdown:
		s.end(adapter.ErrNoEvidence, nil)
	default:
		return false
	}
	return true
}

func (s *stream) watchContext() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended && s.notice.unwatch == nil {
		s.notice.unwatch = context.AfterFunc(s.ctx, func() { s.endIfAbandoned() })
	}
}

// release is called by the stream that has the notice, when it ends.
func (n *notice) release() {
	if n.unwatch != nil {
		n.unwatch()
		n.unwatch = nil
	}
	notices.Put(n)
}
