package sidecar

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const (
	// defaultLife is how long a permit lasts if its call has no timeout.
	defaultLife = time.Minute
	// reportTime is what a permit lasts beyond its call's timeout.
	reportTime = 2 * time.Second
)

var (
	errTooManyPermits = errors.New("too many permits")
	// errNoEvidence ends a call that says nothing of the dependency. One that is never
	// reported is such a call, since its process may have died.
	errNoEvidence = breaker.Ignore(errors.New("no evidence"))
)

// permits holds the calls that the API has allowed, until each is reported or expires.
// Whoever takes one out of the map is the only one to end it.
type permits struct {
	// places has an element for each permit that is out, or is being asked for.
	places  chan struct{}
	expired atomic.Uint64

	mu  sync.Mutex
	out map[string]*permit
}

type permit struct {
	breaker.Permit
	cancel context.CancelFunc
	expiry *time.Timer
}

func newPermits(most int) *permits {
	return &permits{places: make(chan struct{}, most), out: make(map[string]*permit)}
}

func (p *permits) count() int { return len(p.places) }

// grant asks a breaker for one call, which has a timeout unless that is zero.
func (p *permits) grant(b *breaker.Breaker, timeout time.Duration) (id string, life time.Duration, err error) {
	select {
	case p.places <- struct{}{}:
	default:
		return "", 0, errTooManyPermits
	}
	ctx, held := context.Background(), &permit{cancel: func() {}}
	if life = defaultLife; timeout > 0 {
		life = timeout + reportTime
		ctx, held.cancel = context.WithTimeout(ctx, timeout)
	}
	if held.Permit, err = b.Allow(ctx); err != nil {
		held.cancel()
		<-p.places
		return "", 0, err
	}
	id = rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out[id] = held
	held.expiry = time.AfterFunc(life, func() {
		if p.end(id, errNoEvidence) {
			p.expired.Add(1)
		}
	})
	return id, life, nil
}

// end tells the breaker how a call ended, and reports whether its permit was still out.
func (p *permits) end(id string, outcome error) bool {
	p.mu.Lock()
	held := p.out[id]
	delete(p.out, id)
	p.mu.Unlock()
	if held == nil {
		return false
	}
	held.expiry.Stop()
	held.Done(outcome)
	held.cancel()
	<-p.places
	return true
}

// abandon ends every permit that is out, which frees the probe slots among them.
func (p *permits) abandon() {
	p.mu.Lock()
	ids := slices.Collect(maps.Keys(p.out))
	p.mu.Unlock()
	for _, id := range ids {
		p.end(id, errNoEvidence)
	}
}
