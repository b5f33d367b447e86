package breakergrpc

import (
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// wakeTime is how long after a deadline a SendMsg or RecvMsg that was waiting may take to return.
const wakeTime = time.Second

// timedStream is a stream with a deadline. If that passes, it is the server's fault
// only if the stream had stalled, and the caller was waiting for the server.
//
// Each method learns that for itself, since flags that others could read would cost
// every message several times what the rest does. One that is called late, after the
// deadline, has not waited. That matters only if the stream may have stalled.
type timedStream struct {
	stream
	pace    adapter.Pace // under the stream's lock, but for Due
	sentAll atomic.Bool
}

func (s *timedStream) SendMsg(m any) error {
	late := s.pace.Due() && s.ctx.Err() != nil
	err := s.ClientStream.SendMsg(m)
	switch {
	case err == nil:
		if s.uploads && s.pace.Due() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.pace.Note()
		}
	case err == io.EOF && adapter.Expired(s.ctx), s.isDeadline(err): //nolint:errorlint // a bare io.EOF stands for any status
		s.expire(!late, errDeadline)
	default:
		s.notSent(err)
	}
	return err
}

func (s *timedStream) CloseSend() error {
	s.sentAll.Store(true)
	return s.stream.CloseSend()
}

func (s *timedStream) RecvMsg(m any) error {
	late := s.pace.Due() && s.ctx.Err() != nil
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == nil && s.answered && !s.pace.Due():
	case s.isDeadline(err):
		s.expire(!late && (!s.uploads || s.sentAll.Load()), err)
	default:
		s.received(err)
	}
	return err
}

func (s *timedStream) isDeadline(err error) bool {
	return err != nil && err != io.EOF && statusOf(err).Code() == codes.DeadlineExceeded && adapter.Expired(s.ctx) //nolint:errorlint // only a bare io.EOF is a clean end
}

// expire is called by each goroutine that learns of the deadline, with whether it was
// waiting for the server.
func (s *timedStream) expire(waited bool, err error) {
	s.mu.Lock()
	ended, stalled := s.ended, s.pace.Stalled(s.ctx)
	s.mu.Unlock()
	switch {
	case ended:
	case !stalled:
		s.end(adapter.ErrNoEvidence, nil)
	case waited:
		s.end(err, nil)
	default: // but another may have been
		time.AfterFunc(wakeTime, func() { s.end(adapter.ErrNoEvidence, nil) })
	}
}
