package store

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// MissingList stands where a breaker's name would in the key that lists a namespace's
// missing resources. No breaker has this name, and the namespace's ACL covers the key.
const MissingList = "-"

var missingScript = script("missing")

// Missing is a breaker that a workload has open, and that has no resource.
type Missing struct {
	Breaker Name
	// Workload is namespace/name.
	Workload string
}

func (s *Store) missingKey(namespace string) string {
	return s.key(Name{namespace, MissingList}, "clients")
}

// NoteMissing lists a missing resource for the operator, for a minute.
func (s *Store) NoteMissing(ctx context.Context, m Missing) error {
	_, err := s.run(ctx, missingScript, []string{s.missingKey(m.Breaker.Namespace)}, m.Breaker.Name+" "+m.Workload)
	return err
}

// TakeMissing returns a namespace's list of missing resources, and empties it.
func (s *Store) TakeMissing(ctx context.Context, namespace string) ([]Missing, error) {
	fields, err := bounded(ctx, s, func(ctx context.Context) (map[string]string, error) {
		var all *redis.MapStringStringCmd
		_, err := s.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			all = pipe.HGetAll(ctx, s.missingKey(namespace))
			return pipe.Del(ctx, s.missingKey(namespace)).Err()
		})
		return all.Val(), err
	})
	var list []Missing
	for field := range fields {
		name, workload, _ := strings.Cut(field, " ")
		if n, err := ParseName(namespace+"/"+name, ""); err == nil {
			list = append(list, Missing{n, text.Clean(workload, maxNamespace+1+circuit.MaxNodeName)})
		}
	}
	return list, translate(err)
}
