package store

import (
	"context"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

func scriptFor(r *protocol.Request) *redis.Script {
	switch {
	case r.Op == protocol.OpReport:
		return reportScript
	case r.Op == protocol.OpReadFleet:
		return fleetScript
	case r.Op == protocol.OpSwap && r.Key == nil:
		return swapScript
	case r.Op == protocol.OpSwap:
		return keySwapScript
	case r.Key == nil:
		return rollCallScript
	}
	return keyRollCallScript
}

// Exchange is a request about one breaker.
type Exchange struct {
	Name    Name
	Request *protocol.Request
}

// Result is the answer to an Exchange. If only a document was unreadable, Reply
// has the rest beside the error, the state's token included.
type Result struct {
	Reply protocol.Reply
	Err   error
}

// Do makes one request.
func (s *Store) Do(ctx context.Context, n Name, request *protocol.Request) (protocol.Reply, error) {
	result := s.DoAll(ctx, []Exchange{{n, request}})[0]
	return result.Reply, result.Err
}

// DoAll makes the exchanges in one pipeline, and returns their results in order.
func (s *Store) DoAll(ctx context.Context, exchanges []Exchange) []Result {
	results, err := bounded(ctx, s, func(ctx context.Context) ([]Result, error) {
		results := make([]Result, len(exchanges))
		all := make([]int, len(exchanges))
		for i := range all {
			all[i] = i
		}
		// A server that has lost a script gets it back from an EVAL.
		unknown := s.pipeline(ctx, (*redis.Script).EvalSha, exchanges, all, results)
		s.pipeline(ctx, (*redis.Script).Eval, exchanges, unknown, results)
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

type evalFunc func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd

// pipeline runs the exchanges at the given indexes, and returns those whose
// server did not have the script.
func (s *Store) pipeline(ctx context.Context, eval evalFunc, exchanges []Exchange, indexes []int, results []Result) (unknown []int) {
	if len(indexes) == 0 {
		return nil
	}
	pipe := s.rdb.Pipeline()
	cmds := make([]*redis.Cmd, len(indexes))
	for n, i := range indexes {
		cmds[n] = s.command(ctx, pipe, eval, exchanges[i])
	}
	_, pipeErr := pipe.Exec(ctx)
	heard := s.clock.Now()
	s.lookForFailover(ctx, pipeErr)
	for n, i := range indexes {
		request, result := exchanges[i].Request, &results[i]
		switch value := cmds[n].Val().(type) {
		case string:
			result.Reply, result.Err = decodeReply(value, &request.Query, heard)
		case int64:
			// The totals are one field of the hash, beside those of the awaited pods.
			result.Reply, result.Err = protocol.Reply{Accepted: value > 0, Awaited: max(0, value-1)}, nil
		default:
			if result.Err = translate(cmds[n].Err()); result.Err == nil {
				result.Err = pipeErr // the connection failed before any command was sent
			}
			if result.Err == nil {
				result.Err = corrupt("reply", errors.New("it is of the wrong kind"))
			}
			if errors.Is(result.Err, redis.ErrNoScript) || redis.HasErrorPrefix(result.Err, "NOSCRIPT") {
				unknown = append(unknown, i)
			}
		}
	}
	return unknown
}

// command adds a request to a pipeline. A roll call's most frequent requests are
// plain commands, which cost Redis a tenth of a script.
func (s *Store) command(ctx context.Context, pipe redis.Pipeliner, eval evalFunc, x Exchange) *redis.Cmd {
	var cmd *redis.Cmd
	r, keys := x.Request, s.keysFor(x.Name, x.Request)
	switch pool := keys[2]; r.Op {
	case protocol.OpAnswer:
		cmd = redis.NewCmd(ctx, "hdel", pool, strconv.FormatInt(int64(floorMicros(r.RollCall)), 10)+":"+r.Client)
	case protocol.OpCountAwaited:
		cmd = redis.NewCmd(ctx, "hlen", pool)
	default:
		encoded, err := encodeRequest(x.Name, r, s.clock.Now())
		if err == nil {
			return eval(scriptFor(r), ctx, pipe, keys, encoded)
		}
		cmd = redis.NewCmd(ctx)
		cmd.SetErr(err)
		return cmd
	}
	_ = pipe.Process(ctx, cmd) // it only queues
	return cmd
}
