package controllers

import (
	"context"
	"fmt"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	claimEvery = time.Second
	// deferToOwner is how long a prefix that another cluster held must go unstamped
	// before we take it. When Redis is emptied, its owner stamps it again first.
	deferToOwner = time.Minute
	// outliveDeposed is longer than a deposed leader takes to find out and stop. Until
	// then a fenced operator leaves status to whoever may have replaced it.
	outliveDeposed = 10 * time.Second
)

// problem is why the operator cannot write a config, or cannot know a color.
type problem struct {
	reason, message string
}

// stalls reports whether a person must act before it ends.
func (p *problem) stalls() bool {
	return p.reason == v1alpha1.ReasonPrefixTaken || p.reason == v1alpha1.ReasonInvalidSpec
}

func redisProblem(err error) *problem {
	if store.Unreadable(err) {
		return &problem{v1alpha1.ReasonUnreadableData, store.Describe(err)}
	}
	return &problem{v1alpha1.ReasonRedisUnavailable, store.Describe(err)}
}

// session is the leader's standing with Redis: whether it answers, whether the
// key prefix is this cluster's, and the term that fences its writes. One request
// a second settles that for every resource.
type session struct {
	store             *store.Store
	clock             *stopwatch.Clock
	cluster, replaces string
	// checkLease is Options.CheckLease.
	checkLease func(context.Context) error
	// changed is called when every resource needs another look.
	changed func()
	// decided is closed once there is a standing.
	decided chan struct{}

	// Only run uses these:
	failures   int
	deferUntil circuit.Instant

	mu      sync.Mutex
	term    int64
	problem *problem
	// fencedAt is when a write of this term was first refused, and fencedBy the latest term that refused one.
	fencedAt circuit.Instant
	fencedBy int64
}

func newSession(opts Options, cluster string, changed func()) *session {
	return &session{
		store: opts.Store, clock: opts.Clock, cluster: cluster, replaces: opts.TakeOverFrom, checkLease: opts.CheckLease,
		changed: changed, decided: make(chan struct{}),
	}
}

// standing returns the term to write with, or why not to.
func (s *session) standing(ctx context.Context) (int64, *problem) {
	select {
	case <-s.decided:
	case <-ctx.Done():
		return 0, redisProblem(ctx.Err())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.term, s.problem
}

// redisUp reports whether Redis answers. It is not known on a standby.
func (s *session) redisUp() (up, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem == nil || s.problem.stalls(), s.term != 0 || s.problem != nil
}

// fenced notes that Redis refused a write of one term, because it holds a later one.
func (s *session) fenced(term, by int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fencedBy = max(s.fencedBy, by)
	if s.fencedAt == 0 && term == s.term {
		s.fencedAt = s.clock.Now()
		ctrl.Log.Info("another operator has written to Redis with a later term; will take a new one if this is still the leader",
			"term", term, "laterTerm", by)
	}
}

func (s *session) run(ctx context.Context) {
	decide := sync.OnceFunc(func() { close(s.decided) })
	for {
		if s.claim(ctx) {
			decide()
		}
		select {
		case <-time.After(claimEvery):
		case <-ctx.Done():
			return
		}
	}
}

// claim renews the stamp, and reports whether it came to a conclusion.
func (s *session) claim(ctx context.Context) bool {
	now := s.clock.Now()
	bid, fenced := s.nextBid(ctx, now)
	found, term, err := s.store.Claim(ctx, bid)
	if err != nil {
		if s.deferUntil != 0 { // the owner cannot stamp a Redis that is down
			s.deferUntil = now.Add(deferToOwner)
		}
		// One lost request is not worth two writes to every status.
		if s.failures++; s.failures < 2 || ctx.Err() != nil {
			return false
		}
		s.conclude(0, redisProblem(err), false)
		return true
	}
	s.failures = 0
	switch {
	case term != 0:
		s.deferUntil = 0
		s.conclude(term, fenced, found == "")
	case found != "":
		s.deferUntil = now.Add(deferToOwner)
		s.conclude(0, s.prefixTaken(text.Clean(found, 64)), false)
	}
	return true
}

// nextBid returns the claim to make, and a problem if this operator has been fenced
// for long and still may not ask for a new term.
//
// Terms cannot tell a successor from a predecessor whose clock was ahead, but the Lease
// can: if it is still ours after we were fenced, then no successor has written.
func (s *session) nextBid(ctx context.Context, now circuit.Instant) (store.Claim, *problem) {
	s.mu.Lock()
	bid := store.Claim{Cluster: s.cluster, Term: s.term, Above: s.fencedBy, Replaces: s.replaces, Create: now >= s.deferUntil}
	fencedAt := s.fencedAt
	s.mu.Unlock()
	if fencedAt == 0 {
		return bid, nil
	}
	switch err := s.checkLease(ctx); {
	case err == nil:
		bid.Term = 0
	case now.Sub(fencedAt) >= outliveDeposed:
		return bid, &problem{v1alpha1.ReasonFenced,
			"Redis holds another operator's writes, and this one cannot confirm that it is the leader: " + text.Clean(err.Error(), 300)}
	}
	return bid, nil
}

func (s *session) prefixTaken(owner string) *problem {
	return &problem{v1alpha1.ReasonPrefixTaken, fmt.Sprintf(
		"The key prefix %q in this Redis belongs to cluster %s. Give this cluster's operator and workloads another %s, "+
			"or, if that cluster is gone, start the operator with --take-over-prefix-from=%s",
		s.store.Prefix(), owner, store.EnvKeyPrefix, owner)}
}

// conclude records a new standing. A term of zero leaves the term as it is.
func (s *session) conclude(term int64, p *problem, stampWasMissing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := stampWasMissing
	if term != 0 && term != s.term {
		s.term, s.fencedAt, changed = term, 0, true
	}
	switch {
	case p == nil && s.problem != nil:
		ctrl.Log.Info("Redis is usable again")
		s.problem, changed = nil, true
	case p != nil && (s.problem == nil || s.problem.reason != p.reason):
		ctrl.Log.Error(nil, "cannot use Redis", "reason", p.reason, "cause", p.message)
		s.problem, changed = p, true
	}
	if changed {
		s.changed()
	}
}
