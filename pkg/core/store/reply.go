package store

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

var errShape = errors.New("a value is missing or of the wrong kind")

// reply is a script's array reply, read from left to right. After a value of
// the wrong kind every read returns zero, and err is set.
type reply struct {
	values         []any
	sent, received circuit.Instant
	err            error
}

func (s *Store) replyOf(cmd *redis.Cmd, sent circuit.Instant) (*reply, error) {
	value, err := cmd.Result()
	if err != nil {
		return nil, translate(err)
	}
	values, _ := value.([]any)
	return &reply{values: values, sent: sent, received: s.watch.Now()}, nil
}

func next[T int64 | string | []any](r *reply) T {
	var value T
	if r.err == nil && len(r.values) > 0 {
		var ok bool
		if value, ok = r.values[0].(T); ok {
			r.values = r.values[1:]
			return value
		}
	}
	r.err = corrupt("reply", errShape)
	return value
}

func (r *reply) int() int64              { return next[int64](r) }
func (r *reply) bool() bool              { return r.int() != 0 }
func (r *reply) string() string          { return next[string](r) }
func (r *reply) duration() time.Duration { return time.Duration(r.int()) * time.Microsecond }

func (r *reply) time() time.Time {
	if micros := r.int(); micros != 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.Time{}
}

// array returns the next value as a reply of its own.
func (r *reply) array() *reply {
	values := next[[]any](r)
	return &reply{values: values, sent: r.sent, received: r.received, err: r.err}
}

// sample is the round trip as a reading of Redis's clock.
func (s *Store) sample(r *reply, remote time.Time) skew.Sample {
	return skew.Sample{Sent: s.watch.Time(r.sent), Received: s.watch.Time(r.received), Remote: remote, Resolution: time.Microsecond}
}
