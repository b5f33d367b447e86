package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// maxLog is how many transitions swap.lua keeps until the operator takes them.
const maxLog = 64

// serial numbers this process's writes of configs. A term belongs to one process.
var serial atomic.Int64

// Digest returns a short, stable name for a text.
func Digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:8])
}

// Holds reports whether Apply would have nothing to write. The stored config must
// have been read with its body.
func Holds(stored, wanted protocol.Config) bool {
	if stored.Spec == nil || stored.UID != wanted.UID || stored.Generation != wanted.Generation || stored.Term != wanted.Term {
		return false
	}
	have, haveErr := encodeSpec(*stored.Spec)
	want, wantErr := encodeSpec(*wanted.Spec)
	return haveErr == nil && wantErr == nil && have == want && stored.Revision == Digest(want)
}

// Apply writes a resource's config, and the state first if the resource has
// none in Redis. It fails with a FencedError if a later term or generation is there.
func (s *Store) Apply(ctx context.Context, n Name, c protocol.Config, first *circuit.State) error {
	spec, err := encodeSpec(*c.Spec)
	if err != nil {
		return err
	}
	state, err := encodeState(first, "", s.clock.Now())
	if err != nil {
		return err
	}
	_, err = s.run(ctx, applyScript, s.keys(n),
		c.UID, c.Generation, c.Term, Digest(spec), spec, NewID(), strconv.FormatUint(first.Last.Epoch, 10), state, serial.Add(1))
	return err
}

// Delete removes a breaker and leaves a marker that expires.
func (s *Store) Delete(ctx context.Context, n Name, term int64) error {
	_, err := s.run(ctx, deleteScript, s.keys(n), term, serial.Add(1))
	return err
}

// Repair removes those of a breaker's keys that make its scripts fail.
func (s *Store) Repair(ctx context.Context, n Name) error {
	_, err := s.run(ctx, repairScript, s.keys(n))
	return err
}

// Logged is a transition that the operator has yet to announce.
type Logged struct {
	// Transition is zero for an entry that cannot be read.
	circuit.Transition
	raw string
}

// Log returns a breaker's unannounced transitions, oldest first.
func (s *Store) Log(ctx context.Context, n Name) ([]Logged, error) {
	entries, err := bounded(ctx, s, func(ctx context.Context) ([]string, error) {
		return s.rdb.LRange(ctx, s.key(n, "log"), 0, maxLog-1).Result()
	})
	log := make([]Logged, len(entries))
	for i, raw := range entries {
		log[i] = Logged{decodeTransition(raw), raw}
	}
	return log, translate(err)
}

// Announced removes a transition from the log.
func (s *Store) Announced(ctx context.Context, n Name, entry Logged) error {
	_, err := bounded(ctx, s, func(ctx context.Context) (int64, error) {
		return s.rdb.LRem(ctx, s.key(n, "log"), 1, entry.raw).Result()
	})
	return translate(err)
}

// Claim is an operator's bid for the key prefix.
type Claim struct {
	Cluster string
	// Term is the bidder's term, or zero to be given a new one.
	Term int64
	// Above is a term that a new one must exceed.
	Above int64
	// Replaces is another cluster, whose stamp may be overwritten.
	Replaces string
	// Create allows stamping a prefix that has no stamp.
	Create bool
}

// Claim stamps the key prefix. It returns the cluster whose stamp it found, or
// "", and the bidder's term, or zero if the bid failed.
func (s *Store) Claim(ctx context.Context, c Claim) (found string, term int64, err error) {
	cmd, err := s.run(ctx, claimScript, []string{s.root() + "owner"}, c.Cluster, c.Term, c.Replaces, c.Create, c.Above)
	if err != nil {
		return "", 0, err
	}
	reply, err := cmd.StringSlice()
	if err != nil || len(reply) != 2 {
		return "", 0, corrupt("reply", errors.New("it is not a claim"))
	}
	term, err = strconv.ParseInt(reply[1], 10, 64)
	return reply[0], term, err
}

// Claimed reports whether an operator has stamped the key prefix.
func (s *Store) Claimed(ctx context.Context) (bool, error) {
	n, err := bounded(ctx, s, func(ctx context.Context) (int64, error) { return s.rdb.Exists(ctx, s.root()+"owner").Result() })
	return n > 0, err
}

// Names returns every breaker that has a key under the prefix.
func (s *Store) Names(ctx context.Context) (map[Name]struct{}, error) {
	var mu sync.Mutex
	names := make(map[Name]struct{})
	scan := func(ctx context.Context, server redis.Cmdable) error {
		keys := server.Scan(ctx, 0, s.root()+"{*", 1000).Iterator()
		for keys.Next(ctx) {
			if n, ok := s.nameIn(keys.Val()); ok {
				mu.Lock()
				names[n] = struct{}{}
				mu.Unlock()
			}
		}
		return keys.Err()
	}
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
		return names, cluster.ForEachMaster(ctx, func(ctx context.Context, server *redis.Client) error { return scan(ctx, server) })
	}
	return names, scan(ctx, s.rdb)
}
