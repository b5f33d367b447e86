package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// drift is how much sooner than its holder another process may see a lease end.
const drift = 10 * time.Millisecond

// swap is one compare-and-swap of a breaker's state, as a pod saw it.
type swap struct {
	key, expected, token string
	leases               []uint64
	// standing is the token in the reply, or "?" if none came.
	standing   string
	call, done time.Duration
	// unseen marks a write that is known only by its token: an operator's, or one
	// from before a loss of data.
	unseen bool
}

// history is a go-redis hook that records the swaps of every pod.
type history struct {
	script *redis.Script
	// broken, if set, is sent in place of the real script.
	broken string
	began  time.Time

	mu    sync.Mutex
	swaps []swap
	// losses are the spans in which Redis may have lost data.
	losses [][2]time.Duration
}

func swapSource(t *testing.T) (source string) {
	for _, name := range []string{"prelude.lua", "swap.lua"} {
		part, err := os.ReadFile(lab.Path("pkg", "core", "store", "lua", name))
		lab.Must(t, err)
		source += string(part)
	}
	return source
}

func newHistory(t *testing.T) *history {
	return &history{script: redis.NewScript(swapSource(t)), began: time.Now()}
}

// lose runs a fault after which Redis may hold an older state, or none.
func (h *history) lose(fault func()) {
	from := time.Since(h.began)
	fault()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.losses = append(h.losses, [2]time.Duration{from, time.Since(h.began)})
}

func (*history) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*history) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h *history) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		args := cmd.Args()
		if !strings.HasPrefix(cmd.Name(), "eval") || args[1] != h.script.Hash() && redis.NewScript(fmt.Sprint(args[1])).Hash() != h.script.Hash() {
			return next(ctx, cmd)
		}
		if h.broken != "" {
			args[0], args[1] = "eval", h.broken
		}
		// After the script come the number of keys, five keys, and swap.lua's arguments.
		s := swap{key: fmt.Sprint(args[4]), expected: fmt.Sprint(args[9]), token: fmt.Sprint(args[10]), standing: "?", call: time.Since(h.began)}
		var state struct{ Leases []struct{ ID uint64 } }
		if err := json.Unmarshal(fmt.Append(nil, args[12]), &state); err != nil {
			panic(err)
		}
		for _, lease := range state.Leases {
			s.leases = append(s.leases, lease.ID)
		}
		err := next(ctx, cmd)
		if reply, _ := cmd.(*redis.Cmd).Val().([]any); err == nil {
			s.standing = fmt.Sprint(reply[1])
		}
		s.done = time.Since(h.began)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.swaps = append(h.swaps, s)
		return err
	}
}

// check returns how many swaps it checked, and an error unless each breaker's
// state behaved as one register between losses of data, and no lease was granted
// while every slot was taken.
func (h *history) check() (checked int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	slices.SortFunc(h.swaps, func(a, b swap) int { return int(a.call - b.call) })
	type stretch struct {
		key    string
		losses int
	}
	stretches := make(map[stretch][]swap)
	for _, s := range h.swaps {
		n := slices.IndexFunc(h.losses, func(loss [2]time.Duration) bool { return loss[1] >= s.call })
		if n < 0 || s.done < h.losses[n][0] {
			stretches[stretch{s.key, n}] = append(stretches[stretch{s.key, n}], s)
		}
	}
	model := h.model()
	for name, swaps := range stretches {
		operations := operationsOf(swaps)
		if result := porcupine.CheckOperationsTimeout(model, operations, time.Minute); result != porcupine.Ok {
			return checked, fmt.Errorf("the %d swaps of %s from %v on are not linearizable: %s", len(swaps), name.key, swaps[0].call, result)
		}
		checked += len(swaps)
	}
	return checked, nil
}

// operationsOf adds the writes that pods only saw the result of, and settles the
// swaps that got no reply: one whose token was seen later took effect by then.
func operationsOf(swaps []swap) (operations []porcupine.Operation) {
	seenBy := make(map[string]time.Duration)
	for _, s := range swaps {
		if _, seen := seenBy[s.standing]; s.standing == "?" || seen && seenBy[s.standing] < s.done {
			continue
		}
		seenBy[s.standing] = s.done
	}
	for _, s := range swaps {
		_, tookEffect := seenBy[s.token]
		if at, seen := seenBy[s.expected]; tookEffect && (!seen || at > seenBy[s.token]) {
			seenBy[s.expected] = seenBy[s.token]
		}
	}
	add := func(s swap) {
		operations = append(operations, porcupine.Operation{Input: s, Call: int64(s.call), Return: int64(s.done)})
	}
	written := make(map[string]bool)
	for _, s := range swaps {
		if s.standing == s.token {
			written[s.token] = true
		}
		if s.standing != "?" {
			add(s)
		}
	}
	for token, at := range seenBy {
		if written[token] {
			continue
		}
		write := swap{token: token, standing: token, done: at, unseen: true}
		if i := slices.IndexFunc(swaps, func(s swap) bool { return s.token == token }); i >= 0 {
			write.call, write.leases = swaps[i].call, swaps[i].leases
		}
		add(write)
	}
	return operations
}

// model is a register that holds the last swap to have taken effect.
func (h *history) model() porcupine.Model {
	asked := make(map[uint64]time.Duration) // when each lease was first asked for
	grantedBy := make(map[uint64]string)
	for _, s := range slices.Backward(h.swaps) {
		for _, id := range s.leases {
			if asked[id] = s.call; s.standing == s.token || s.standing == "?" {
				grantedBy[id] = s.token
			}
		}
	}
	overbooks := func(held, s *swap) bool {
		taken := 0
		for _, id := range held.leases {
			if s.done < asked[id]+probeTimeout-drift {
				taken++
			}
		}
		return taken >= concurrentProbes && slices.ContainsFunc(s.leases, func(id uint64) bool { return grantedBy[id] == s.token })
	}
	return porcupine.Model{
		Init:  func() any { return swap{token: "?"} },
		Equal: func(a, b any) bool { return a.(swap).token == b.(swap).token },
		Step: func(state, input, _ any) (bool, any) {
			held, s := state.(swap), input.(swap)
			switch {
			case s.unseen:
				return true, s
			case s.standing == s.token:
				return held.token == s.expected && !overbooks(&held, &s), s
			}
			return held.token == s.standing && held.token != s.expected, held
		},
	}
}
