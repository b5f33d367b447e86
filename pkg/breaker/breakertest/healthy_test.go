package breakertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// wait lets time pass in steps, as a real timer would see it.
func (s *service) wait(span time.Duration) {
	const step = 50 * time.Millisecond
	for ; span > 0; span -= step {
		s.client.Advance(min(span, step))
	}
}

// begin starts n calls, and returns the permits of those that may run.
func (s *service) begin(ctx context.Context, n int) (permits []*breaker.Permit) {
	for range n {
		if permit, err := s.breaker.Allow(ctx); err == nil {
			permits = append(permits, &permit)
		}
	}
	return permits
}

func finish(permits []*breaker.Permit, err error) {
	for _, permit := range permits {
		permit.Done(err)
	}
}

// openStreams is begin for streams that are answered at once.
func (s *service) openStreams(ctx context.Context, n int) []*breaker.Permit {
	permits := s.begin(ctx, n)
	for _, permit := range permits {
		permit.Answered()
	}
	return permits
}

// warmUp has the breaker learn that calls take 5 ms.
func (s *service) warmUp(calls int) {
	for range calls {
		permits := s.begin(context.Background(), 1)
		s.wait(5 * time.Millisecond)
		finish(permits, nil)
		s.wait(45 * time.Millisecond)
	}
}

func TestOddButHealthyTrafficTripsNothing(t *testing.T) {
	ctx := context.Background()
	for name, traffic := range map[string]func(*service){
		"every call is ignored": func(s *service) {
			s.warmUp(100)
			for range 100 {
				finish(s.begin(ctx, 1), breaker.Ignore(errDown))
				s.wait(50 * time.Millisecond)
			}
		},
		"a watch is cancelled and opened again": func(s *service) {
			s.warmUp(100)
			for range 20 {
				ctx, cancel := context.WithCancel(ctx)
				watch := s.openStreams(ctx, 1)
				s.wait(5 * time.Second)
				cancel()
				finish(watch, ctx.Err())
			}
		},
		"old watches are reset, one at a time": func(s *service) {
			watches := s.openStreams(ctx, 100)
			s.wait(time.Minute)
			for _, watch := range watches {
				watch.Done(errDown)
				s.openStreams(ctx, 1)
				s.wait(time.Second)
			}
		},
		"one quick call comes before slow ones": func(s *service) {
			s.warmUp(1)
			s.wait(time.Second)
			slow := s.begin(ctx, 8)
			s.wait(3 * time.Second)
			finish(slow, nil)
		},
		"six calls fail within moments after a quiet spell": func(s *service) {
			s.warmUp(100)
			s.client.Advance(time.Minute)
			s.client.Advance(time.Minute)
			for range 6 {
				finish(s.begin(ctx, 1), errDown)
				s.wait(time.Millisecond)
			}
		},
		"most of one burst fails after a quiet spell": func(s *service) {
			s.warmUp(100)
			s.wait(time.Minute)
			burst := s.begin(ctx, 60)
			s.wait(10 * time.Millisecond)
			finish(burst[:54], errDown)
			finish(burst[54:], nil)
		},
	} {
		s := newService(t)
		traffic(s)
		s.wait(time.Second)
		if colors := s.colors(); len(colors) > 0 {
			t.Errorf("when %s, the breaker turned %v", name, colors)
		}
	}
}

func TestStreamsThatBreakSoonAfterTheirAnswerTrip(t *testing.T) {
	s := newService(t)
	for i := 0; i < 20 && s.breaker.Color() == breaker.Green; i++ {
		streams := s.openStreams(context.Background(), 2)
		s.wait(time.Second)
		finish(streams, errDown)
	}
	if colors := s.colors(); len(colors) == 0 || colors[0] != breaker.Red {
		t.Errorf("the breaker turned %v", colors)
	}
}

func TestARampEndsThoughNoCallIsCounted(t *testing.T) {
	s := newService(t)
	s.run(5*time.Second, 0)
	s.client.Force(s.breaker, breaker.Yellow)
	finish(s.begin(context.Background(), 1), nil)
	if got := s.breaker.AdmittedPercent(); got == 0 || got == 100 {
		t.Fatalf("after a good probe, %d%% of calls run", got)
	}
	for range 400 {
		finish(s.begin(context.Background(), 5), breaker.Ignore(errDown))
		s.wait(50 * time.Millisecond)
	}
	if got := s.breaker.AdmittedPercent(); got != 100 {
		t.Errorf("after 20 s, %d%% of calls run", got)
	}
}
