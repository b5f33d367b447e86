// Package store is the Redis side of Signalbox, for both the library and the
// operator: the key layout, the Lua scripts and the encodings. Redis keeps each
// pod's snapshot, adds up what it is sent, hands out probe slots, compares and swaps
// a state that Go computed, and publishes. Every decision is made in Go.
//
// Each operation is safe to repeat and returns by its deadline. The package imports
// go-redis, msgpack and the rest of core, and nothing of Kubernetes.
package store

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

const (
	// Timeout is the longest that any operation waits for Redis.
	Timeout = 2 * time.Second
	// maxInFlight bounds the goroutines that a Redis that never answers can hold.
	maxInFlight = 64
)

//go:embed lua/*.lua
var luaFiles embed.FS

var (
	reportScript      = script("prelude", "keys", "view", "snapshots", "report")
	rollCallScript    = script("prelude", "keys", "view", "snapshots", "rollcall")
	fleetScript       = script("prelude", "keys", "view", "snapshots", "fleet")
	swapScript        = script("prelude", "keys", "view", "swap")
	keyRollCallScript = script("prelude", "keys", "view", "snapshots", "keyrollcall")
	keySwapScript     = script("prelude", "keys", "view", "keyswap")
	applyScript       = script("prelude", "keys", "apply")
	deleteScript      = script("prelude", "keys", "delete")
	repairScript      = script("repair")
	claimScript       = script("claim")
)

// script joins Lua files into one script.
func script(files ...string) *redis.Script {
	var source strings.Builder
	for _, name := range files {
		part, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err) // the files are embedded
		}
		source.Write(part)
	}
	return redis.NewScript(source.String())
}

// Store is one key prefix of one Redis. It is safe for concurrent use.
type Store struct {
	rdb      redis.UniversalClient
	prefix   string
	clock    *stopwatch.Clock
	inFlight chan struct{}
}

// New returns the Store under a key prefix; "" means DefaultPrefix. Deadlines
// that it reads are put on the given stopwatch.
func New(rdb redis.UniversalClient, prefix string, clock *stopwatch.Clock) (*Store, error) {
	prefix, err := checkPrefix(prefix)
	if err != nil {
		return nil, err
	}
	return &Store{rdb: rdb, prefix: prefix, clock: clock, inFlight: make(chan struct{}, maxInFlight)}, nil
}

// Prefix returns the key prefix.
func (s *Store) Prefix() string { return s.prefix }

// bounded runs op and waits for it no longer than Timeout. The op has a
// goroutine of its own, because a client that the user configured may ignore
// the context once it is reading from its socket.
func bounded[T any](ctx context.Context, s *Store, op func(context.Context) (T, error)) (_ T, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	defer func() { s.lookForFailover(ctx, err) }()
	type result struct {
		value T
		err   error
	}
	var none T
	select {
	case s.inFlight <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	done := make(chan result, 1)
	go func() {
		defer func() { <-s.inFlight }()
		value, err := op(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// lookForFailover has a Cluster client read the slot map again when a server
// does not answer. By itself it would go on asking a dead primary for a minute.
func (s *Store) lookForFailover(ctx context.Context, err error) {
	var network net.Error // a deadline is one too
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok && (errors.As(err, &network) || errors.Is(err, io.EOF)) {
		cluster.ReloadState(ctx)
	}
}

// run calls one of the operator's scripts.
func (s *Store) run(ctx context.Context, script *redis.Script, keys []string, args ...any) (*redis.Cmd, error) {
	return bounded(ctx, s, func(ctx context.Context) (*redis.Cmd, error) {
		cmd := script.Run(ctx, s.rdb, keys, args...)
		return cmd, translate(cmd.Err())
	})
}

// NewID returns a random identifier for a client or a write.
func NewID() string { return rand.Text()[:12] }

func corrupt(what string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrCorrupt, what, cause)
}
