package store

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// pingAfter is how long a connection may be silent before it is tested.
	pingAfter = 5 * time.Second
	// retryRefused is how often refused subscriptions are tried again.
	retryRefused = 5 * time.Second
)

// Listener keeps a subscription for each of its breakers, on one connection. It
// uses no patterns, which some managed services refuse. The handler gets a Stale
// message each time that a subscription is made, is lost or is first refused.
type Listener struct {
	store    *Store
	handle   func(Message)
	audience string
	wake     chan struct{}

	mu sync.Mutex
	// wanted holds each breaker, with Redis's refusal of its channel or nil.
	wanted map[Name]error
	// unsent is the breakers to subscribe to, or to leave if they are not wanted.
	unsent []Name
	// unanswered is those for which a command was sent. Redis answers in order,
	// and a refusal does not say which command it is for.
	unanswered []Name
}

// ListenAsPod returns a Listener for the breakers given to Add. The handler is
// called on one goroutine, and must not block.
func (s *Store) ListenAsPod(handle func(Message)) *Listener { return s.listen("pods", handle) }

// ListenAsOperator is ListenAsPod for the operator's channels.
func (s *Store) ListenAsOperator(handle func(Message)) *Listener { return s.listen("operator", handle) }

func (s *Store) listen(audience string, handle func(Message)) *Listener {
	return &Listener{store: s, handle: handle, audience: audience, wake: make(chan struct{}, 1), wanted: make(map[Name]error)}
}

// Add subscribes to a breaker, unless that was done before. It does not wait.
func (l *Listener) Add(n Name) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.wanted[n]; !known {
		l.wanted[n] = nil
		l.queue(n)
	}
}

// Remove undoes Add.
func (l *Listener) Remove(n Name) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.wanted[n]; known {
		delete(l.wanted, n)
		l.queue(n)
	}
}

// Refusal returns Redis's answer if it last refused a breaker's subscription.
func (l *Listener) Refusal(n Name) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.wanted[n]
}

// queue has the session send a command for a breaker. The caller holds l.mu.
func (l *Listener) queue(n Name) {
	l.unsent = append(l.unsent, n)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run listens until ctx ends.
func (l *Listener) Run(ctx context.Context) {
	for failures := 1; ; failures++ {
		if l.session(ctx) && ctx.Err() == nil {
			failures = 1
			l.handle(Message{Kind: Stale})
		}
		select {
		case <-time.After(protocol.Backoff(failures, rand.Float64())):
		case <-ctx.Done():
			return
		}
	}
}

// session listens on one connection until it fails, and reports whether it
// ever worked. It does not connect before there is something to hear.
func (l *Listener) session(ctx context.Context) (worked bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.mu.Lock()
	l.unsent, l.unanswered = slices.Collect(maps.Keys(l.wanted)), nil
	l.mu.Unlock()

	pubsub := l.store.rdb.Subscribe(ctx)
	var reader sync.WaitGroup
	startReader := sync.OnceFunc(func() {
		reader.Go(func() {
			defer cancel()
			worked = l.read(ctx, pubsub)
		})
	})
	for retry := time.Tick(retryRefused); ctx.Err() == nil; {
		sent, err := l.sendNext(ctx, pubsub)
		if err != nil {
			break
		}
		if sent {
			startReader()
			continue
		}
		select {
		case <-l.wake:
		case <-retry:
			l.queueRefused()
		case <-ctx.Done():
		}
	}
	_ = pubsub.Close() // it unblocks the reader; the connection is done with
	reader.Wait()
	return worked
}

// sendNext sends one command for one channel, since an ACL refuses a whole
// command for any channel in it.
func (l *Listener) sendNext(ctx context.Context, pubsub *redis.PubSub) (sent bool, err error) {
	l.mu.Lock()
	if len(l.unsent) == 0 {
		l.mu.Unlock()
		return false, nil
	}
	n := l.unsent[0]
	l.unsent, l.unanswered = l.unsent[1:], append(l.unanswered, n)
	_, wanted := l.wanted[n]
	l.mu.Unlock()
	if wanted {
		return true, pubsub.Subscribe(ctx, l.store.key(n, l.audience))
	}
	return true, pubsub.Unsubscribe(ctx, l.store.key(n, l.audience))
}

func (l *Listener) queueRefused() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n, refusal := range l.wanted {
		if refusal != nil {
			l.queue(n)
		}
	}
}

func (l *Listener) read(ctx context.Context, pubsub *redis.PubSub) (worked bool) {
	for wait := pingAfter; ; {
		received, err := pubsub.ReceiveTimeout(ctx, wait)
		var timeout net.Error
		switch {
		case err == nil:
			wait = pingAfter
		case refusesCommand(err):
			wait = pingAfter
			l.answered(err)
		case errors.As(err, &timeout) && timeout.Timeout() && wait == pingAfter && pubsub.Ping(ctx) == nil:
			wait = Timeout
		default:
			return worked
		}
		switch m := received.(type) {
		case *redis.Subscription:
			worked = true
			l.answered(nil)
		case *redis.Message:
			if n, ok := l.store.nameIn(m.Channel); ok {
				l.handle(l.store.decodeMessage(n, m.Payload))
			}
		}
	}
}

// answered takes Redis's answer to the oldest command that has had none.
func (l *Listener) answered(refusal error) {
	l.mu.Lock()
	if len(l.unanswered) == 0 { // it was a PING
		l.mu.Unlock()
		return
	}
	n := l.unanswered[0]
	l.unanswered = l.unanswered[1:]
	earlier, wanted := l.wanted[n]
	if wanted {
		l.wanted[n] = refusal
	}
	l.mu.Unlock()
	if wanted && (refusal == nil || earlier == nil) {
		l.handle(Message{Kind: Stale, Name: n})
	}
}

// refusesCommand reports whether err is an ACL's refusal, or a server's that
// lacks the command. Either leaves the connection usable.
func refusesCommand(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply) && (strings.HasPrefix(reply.Error(), "NOPERM") || strings.HasPrefix(reply.Error(), "ERR "))
}
