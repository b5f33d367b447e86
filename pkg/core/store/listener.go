package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// pingAfter is how long a subscription may be silent before it is tested.
const pingAfter = 5 * time.Second

// Backoff returns how long to wait after so many failures in a row: 250 ms,
// doubling to 4 s, less up to a half so that a fleet does not return at once.
func Backoff(failures int) time.Duration {
	wait := 250 * time.Millisecond << min(max(failures, 1)-1, 4)
	return wait - rand.N(wait/2)
}

// Listener keeps one subscription alive. Each time that it is made or lost, the
// handler gets a Stale message.
type Listener struct {
	store   *Store
	handle  func(Message)
	pattern bool

	mu       sync.Mutex
	channels []string // only ever appended to
	added    chan struct{}
}

// ListenAsPod returns a Listener for the breakers given to Add. The handler is
// called on one goroutine, and must not block.
func (s *Store) ListenAsPod(handle func(Message)) *Listener {
	return &Listener{store: s, handle: handle, added: make(chan struct{}, 1)}
}

// ListenAsOperator returns a Listener for every breaker under the prefix.
func (s *Store) ListenAsOperator(handle func(Message)) *Listener {
	l := s.ListenAsPod(handle)
	l.pattern = true
	l.add(s.root() + "{*}:operator")
	return l
}

// Add subscribes to a breaker. It does not wait.
func (l *Listener) Add(n Name) { l.add(l.store.key(n, "pods")) }

func (l *Listener) add(channel string) {
	l.mu.Lock()
	l.channels = append(l.channels, channel)
	l.mu.Unlock()
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// Run listens until ctx ends.
func (l *Listener) Run(ctx context.Context) {
	select {
	case <-l.added: // hold no connection before there is something to hear
	case <-ctx.Done():
		return
	}
	for failures := 1; ; failures++ {
		if l.session(ctx) && ctx.Err() == nil {
			failures = 1
			l.handle(Message{Kind: Stale})
		}
		select {
		case <-time.After(Backoff(failures)):
		case <-ctx.Done():
			return
		}
	}
}

// session listens on one connection until it fails, and reports whether it
// ever worked.
func (l *Listener) session(ctx context.Context) (worked bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pubsub := l.store.rdb.Subscribe(ctx)
	subscribe := pubsub.Subscribe
	if l.pattern {
		subscribe = pubsub.PSubscribe
	}
	var reader sync.WaitGroup
	for done := 0; ctx.Err() == nil; {
		l.mu.Lock()
		channels := l.channels[done:]
		l.mu.Unlock()
		// One by one, since an ACL refuses a whole command for one channel in it.
		for _, channel := range channels {
			if subscribe(ctx, channel) != nil {
				cancel()
				break
			}
			if done++; done == 1 {
				reader.Go(func() {
					defer cancel()
					worked = l.read(ctx, pubsub)
				})
			}
		}
		select {
		case <-l.added:
		case <-ctx.Done():
		}
	}
	_ = pubsub.Close() // it unblocks the reader; the connection is done with
	reader.Wait()
	return worked
}

func (l *Listener) read(ctx context.Context, pubsub *redis.PubSub) (worked bool) {
	for wait := pingAfter; ; {
		received, err := pubsub.ReceiveTimeout(ctx, wait)
		var timeout net.Error
		switch {
		case err == nil, redis.HasErrorPrefix(err, "NOPERM"):
			wait = pingAfter
		case errors.As(err, &timeout) && timeout.Timeout() && wait == pingAfter && pubsub.Ping(ctx) == nil:
			wait = Timeout
		default:
			return worked
		}
		switch m := received.(type) {
		case *redis.Subscription:
			worked = true
			if l.pattern {
				l.handle(Message{Kind: Stale})
			} else if n, ok := l.store.nameIn(m.Channel); ok {
				l.handle(Message{Kind: Stale, Name: n})
			}
		case *redis.Message:
			if n, ok := l.store.nameIn(m.Channel); ok {
				l.handle(l.store.decodeMessage(n, m.Payload))
			}
		}
	}
}
