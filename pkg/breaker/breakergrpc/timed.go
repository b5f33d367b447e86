package breakergrpc

import (
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// timedStream is a stream with a deadline. It notes who was waiting for whom, to
// tell whose fault it is if the deadline passes.
type timedStream struct {
	stream
	pace adapter.Pace // under the stream's lock

	sentAll atomic.Bool
	// sending and receiving are whether the caller is in SendMsg and RecvMsg, or was
	// when the stream ended.
	sending, receiving atomic.Bool
}

func (s *timedStream) SendMsg(m any) error {
	s.sending.Store(s.ctx.Err() == nil)
	err := s.stream.SendMsg(m)
	if err == nil {
		if s.sending.Store(false); s.uploads {
			s.notePiece()
		}
	}
	return err
}

func (s *timedStream) CloseSend() error {
	s.sentAll.Store(true)
	return s.stream.CloseSend()
}

func (s *timedStream) RecvMsg(m any) error {
	s.receiving.Store(s.ctx.Err() == nil)
	err := s.stream.RecvMsg(m)
	if err == nil {
		s.receiving.Store(false)
		s.notePiece()
	}
	return err
}

func (s *timedStream) notePiece() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.Note()
}

// stalled reports whether the caller had long been waiting for the server.
func (s *timedStream) stalled() bool {
	waiting := s.sending.Load() || s.receiving.Load() && (!s.uploads || s.sentAll.Load())
	return waiting && s.pace.Stalled()
}
