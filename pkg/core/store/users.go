package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// ErrNoUsersWithSentinel means that users cannot be managed in a Sentinel group.
var ErrNoUsersWithSentinel = errors.New("users cannot be managed behind Sentinel, whose servers and sentinels each keep their own")

// User is the Redis user of one namespace's workloads.
type User struct {
	Namespace, Password string
	// Shared is the breakers of other namespaces that it may open too.
	Shared []Name
}

// UserName returns the name of a namespace's user. A namespace has no dot, so no
// two prefixes share a name.
func (s *Store) UserName(namespace string) string { return s.prefix + ".ns." + namespace }

// WorkloadRule returns the ACL rule that lets a workload use the breakers of its
// namespace and those shared with it, but not write their configs.
//
// It needs selectors because Redis takes every key of a script for writable, and
// then checks each command inside it.
func (s *Store) WorkloadRule(namespace string, shared []Name) []string {
	var channels, all, configs, writable, ofKeys []string
	for _, n := range append([]Name{{namespace, "*"}}, shared...) {
		channels, all = append(channels, "&"+s.key(n, "*")), append(all, "~"+s.key(n, "*"))
		configs = append(configs, "%R~"+s.key(n, "config"))
		ofKeys = append(ofKeys, "~"+s.key(n, "key-*"))
		for _, key := range s.keys(n)[1:] {
			writable = append(writable, "~"+key)
		}
	}
	selector := func(commands string, keys ...string) string {
		return "(" + commands + " " + strings.Join(keys, " ") + ")"
	}
	return append(append([]string{"resetchannels"}, channels...),
		"+time", "+ping", "+select", "+subscribe", "+publish", "+cluster|slots", "+command", "+asking",
		selector("+eval +evalsha", all...),
		selector("+exists", "%R~"+s.root()+"owner"),
		selector("+hget +hmget", configs...),
		selector("+hget +hmget +hgetall +hlen +hset +hincrby +hdel +exists +ttl +expire +rpush +ltrim", writable...),
		selector("+hget +hmget +hgetall +hlen +hset +hdel +exists +ttl +expire +del +zadd +zcard +zrange +zrem +zscore", ofKeys...))
}

// CanManageUsers returns an error if this kind of deployment rules that out.
func (s *Store) CanManageUsers() error {
	if _, ok := s.rdb.(*sentinelClient); ok {
		return ErrNoUsersWithSentinel
	}
	return nil
}

// SetUser creates or replaces a user in one step. Its connections stay, except
// those subscribed to a channel that it has lost. Only the password's hash is sent.
func (s *Store) SetUser(ctx context.Context, u User) error {
	hash := sha256.Sum256([]byte(u.Password))
	rule := append([]string{"reset", "on", "#" + hex.EncodeToString(hash[:])}, s.WorkloadRule(u.Namespace, u.Shared)...)
	return s.onEveryServer(ctx, func(ctx context.Context, server redis.Cmdable) error {
		return server.ACLSetUser(ctx, s.UserName(u.Namespace), rule...).Err()
	})
}

// DeleteUser removes a namespace's user, if there is one, and ends its connections.
func (s *Store) DeleteUser(ctx context.Context, namespace string) error {
	return s.onEveryServer(ctx, func(ctx context.Context, server redis.Cmdable) error {
		return server.ACLDelUser(ctx, s.UserName(namespace)).Err()
	})
}

// Users returns each namespace that has a user on some server, and whether it
// has one on all of them.
func (s *Store) Users(ctx context.Context) (map[string]bool, error) {
	var mu sync.Mutex
	servers, counts := 0, make(map[string]int)
	err := s.onEveryServer(ctx, func(ctx context.Context, server redis.Cmdable) error {
		names, err := server.ACLUsers(ctx).Result()
		mu.Lock()
		defer mu.Unlock()
		servers++
		for _, name := range names {
			if namespace, ours := strings.CutPrefix(name, s.UserName("")); ours && ValidNamespace(namespace) {
				counts[namespace]++
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	everywhere := make(map[string]bool, len(counts))
	for namespace, n := range counts {
		everywhere[namespace] = n == servers
	}
	return everywhere, nil
}

// onEveryServer includes a Cluster's replicas, as users are not replicated.
func (s *Store) onEveryServer(ctx context.Context, op func(context.Context, redis.Cmdable) error) error {
	_, err := bounded(ctx, s, func(ctx context.Context) (struct{}, error) {
		if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
			return struct{}{}, cluster.ForEachShard(ctx, func(ctx context.Context, server *redis.Client) error { return op(ctx, server) })
		}
		return struct{}{}, op(ctx, s.rdb)
	})
	return err
}
