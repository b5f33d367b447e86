package store

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// Report is what a client tells Redis about one breaker.
type Report struct {
	Client string
	// Seq grows with each report, so that Redis can tell a resend.
	Seq uint32
	// Record's instants are on the client's stopwatch.
	Record
	// Redis is what Redis's clock read at Account.AsOf.
	Redis skew.Interval
	// Fresh is the calls since the last report, for the pool. FreshAge is the age of
	// the oldest at Account.AsOf.
	Fresh       circuit.Counts
	FreshAge    time.Duration
	LastFailure string
	// Notify has the operator look at the breaker.
	Notify bool
	// Leaving detaches the client. Its calls go on counting.
	Leaving bool
}

// args are what report.lua takes after the query's.
func (r *Report) args() []any {
	a := &r.Account
	var flags byte
	if r.Leaving {
		flags |= flagLeft
	}
	if a.Calls() > 0 {
		flags |= flagHasCounts
	}
	if len(a.Streak) > 0 {
		flags |= flagHasStreak
	}
	successAge := int64(-1)
	if a.LastSuccess != 0 {
		successAge = a.AsOf.Sub(a.LastSuccess).Microseconds()
	}
	numbers := append(make([]byte, 0, 81), flags)
	for _, n := range []int64{
		int64(r.Seq), r.Redis.Earliest.UnixMicro(), r.Redis.Latest.UnixMicro() + 1, successAge,
		r.Fresh.Successes, r.Fresh.Failures, r.Fresh.SlowCalls, r.Fresh.ConsecutiveFailures, a.AsOf.Sub(a.LastBad).Microseconds(),
		r.FreshAge.Microseconds(),
	} {
		numbers = binary.BigEndian.AppendUint64(numbers, uint64(n))
	}
	return []any{r.Client, strconv.FormatUint(r.Epoch, 10), a.Node, r.encode(), r.LastFailure, bit(r.Notify || r.Leaving), numbers}
}

// Exchange reads a breaker, after making a report if it has one.
type Exchange struct {
	Query  Query
	Report *Report
}

// Result is the answer to one Exchange.
type Result struct {
	View View
	Err  error
}

// Sync makes the exchanges in one pipeline, and returns their results in order.
func (s *Store) Sync(ctx context.Context, exchanges []Exchange) []Result {
	results, err := bounded(ctx, s, func(ctx context.Context) ([]Result, error) {
		results := make([]Result, len(exchanges))
		pending := make([]int, len(exchanges))
		for i := range pending {
			pending[i] = i
		}
		// A server that has lost the script gets it back from the first EVAL.
		unknown := s.pipeline(ctx, reportScript.EvalSha, exchanges, pending, results)
		s.pipeline(ctx, reportScript.Eval, exchanges, unknown, results)
		return results, nil
	})
	if err != nil {
		results = make([]Result, len(exchanges))
		for i := range results {
			results[i].Err = err
		}
	}
	return results
}

type evalFunc func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd

// pipeline runs the exchanges at the given indexes, and returns those whose
// server did not have the script.
func (s *Store) pipeline(ctx context.Context, eval evalFunc, exchanges []Exchange, indexes []int, results []Result) (unknown []int) {
	if len(indexes) == 0 {
		return nil
	}
	pipe := s.rdb.Pipeline()
	cmds := make([]*redis.Cmd, len(indexes))
	for n, i := range indexes {
		var report []any
		if r := exchanges[i].Report; r != nil {
			report = r.args()
		}
		q := &exchanges[i].Query
		cmds[n] = eval(ctx, pipe, s.keys(q.Name), q.args(report...)...)
	}
	sent := s.watch.Now()
	_, pipeErr := pipe.Exec(ctx)
	s.lookForFailover(ctx, pipeErr)
	for n, i := range indexes {
		if cmds[n].Err() == nil && cmds[n].Val() == nil {
			cmds[n].SetErr(pipeErr) // the connection failed before any command was sent
		}
		r, err := s.replyOf(cmds[n], sent)
		if err == nil {
			results[i].View, err = s.decodeView(r, &exchanges[i].Query)
		} else if errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT") {
			unknown = append(unknown, i)
		}
		results[i].Err = err
	}
	return unknown
}

// RollCall is the answer to a request for one.
type RollCall struct {
	// At is when it went out, by Redis's clock. It is zero if it did not.
	At time.Time
	// Expected is the number of attached clients.
	Expected int64
	// Wait is how long to wait before asking again.
	Wait time.Duration
}

// CallRoll asks every client of a breaker to report at once.
func (s *Store) CallRoll(ctx context.Context, q Query, epoch uint64) (RollCall, error) {
	r, err := s.run(ctx, rollCallScript, s.keys(q.Name), q.args(strconv.FormatUint(epoch, 10), NewID())...)
	if err != nil {
		return RollCall{}, err
	}
	call := RollCall{At: r.time(), Expected: r.int(), Wait: min(r.duration(), time.Second)}
	return call, r.err
}

// Missing returns how many clients have yet to answer the roll call.
func (s *Store) Missing(ctx context.Context, n Name) (int64, error) {
	return bounded(ctx, s, func(ctx context.Context) (int64, error) {
		missing, err := s.rdb.HGet(ctx, s.key(n, "pool"), "missing").Int64()
		if errors.Is(err, redis.Nil) {
			return 0, nil
		}
		return missing, translate(err)
	})
}
