package chaos_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// drift is how much sooner than its holder another process may see a lease end.
const drift = 10 * time.Millisecond

// swap is one compare-and-swap of a breaker's state, as a pod saw it.
type swap struct {
	key, expected, token string
	// standing is the token in the reply, or "?" if none came.
	standing   string
	call, done time.Duration
	// unseen marks a write that is known only by its token: an operator's, or one
	// from before a loss of data.
	unseen bool
}

// history is a go-redis hook that records the swaps and the leases of every pod.
type history struct {
	script, keyScript *redis.Script
	// broken, if set, is sent in place of the real script.
	broken string
	began  time.Time

	mu    sync.Mutex
	swaps []swap
	// asked is when each lease was first asked for, and overbooked the first sign that
	// one was granted while every slot was taken.
	asked      map[uint64]time.Duration
	overbooked error
	// losses are the spans in which Redis may have lost data.
	losses [][2]time.Duration
}

func swapSource(t *testing.T, last string) (source string) {
	for _, name := range []string{"prelude.lua", "keys.lua", "view.lua", last} {
		part, err := os.ReadFile(lab.Path("pkg", "core", "store", "lua", name))
		lab.Must(t, err)
		source += string(part)
	}
	return source
}

func newHistory(t *testing.T) *history {
	return &history{
		script: redis.NewScript(swapSource(t, "swap.lua")), keyScript: redis.NewScript(swapSource(t, "keyswap.lua")),
		began: time.Now(), asked: map[uint64]time.Duration{},
	}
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

func (*history) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

// request and reply are the parts of a script's argument and result that the checks read.
type (
	request struct {
		Token   string   `msgpack:"token"`
		ID      string   `msgpack:"id"`
		Expired []uint64 `msgpack:"expired"`
		Report  struct {
			Probes struct {
				Want []uint64 `msgpack:"want"`
			} `msgpack:"probes"`
			Snapshot struct {
				Calls calls `msgpack:"a"`
			} `msgpack:"snapshot"`
			Counted *struct {
				Own calls `msgpack:"own"`
			} `msgpack:"counted"`
		} `msgpack:"report"`
	}
	calls struct {
		Rejected int64 `msgpack:"x"`
	}
	reply struct {
		Accepted bool   `msgpack:"accepted"`
		Token    string `msgpack:"token"`
		Totals   []byte `msgpack:"totals"`
	}
	totals struct {
		Leases []struct{} `msgpack:"leases"`
	}
)

func decode[T request | reply | totals](packed []byte) (value T) {
	if err := msgpack.Unmarshal(packed, &value); err != nil {
		panic(err)
	}
	return value
}

func (h *history) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		scripts := slices.DeleteFunc(slices.Clone(cmds), func(cmd redis.Cmder) bool { return !strings.HasPrefix(cmd.Name(), "eval") })
		swaps := make([]bool, len(scripts))
		for i, cmd := range scripts {
			args := cmd.Args()
			runs := func(script *redis.Script) bool {
				return args[1] == script.Hash() || redis.NewScript(fmt.Sprint(args[1])).Hash() == script.Hash()
			}
			swaps[i] = runs(h.script) || runs(h.keyScript)
			if runs(h.script) && h.broken != "" {
				args[0], args[1] = "eval", h.broken
			}
		}
		call := time.Since(h.began)
		err := next(ctx, cmds)
		done := time.Since(h.began)
		for i, cmd := range scripts {
			// After the script come the number of keys, five keys, and the request. The third
			// key, the pool, tells a breaker from its keys.
			asked, standing, leases := decode[request](cmd.Args()[8].([]byte)), "?", 0
			if packed, ok := cmd.(*redis.Cmd).Val().(string); ok {
				answer := decode[reply]([]byte(packed))
				standing, leases = answer.Token, len(decode[totals](answer.Totals).Leases)
			}
			h.noteLeases(asked.Report.Probes.Want, asked.Expired, leases, call)
			if swaps[i] {
				h.mu.Lock()
				h.swaps = append(h.swaps, swap{key: fmt.Sprint(cmd.Args()[5]), expected: asked.Token, token: asked.ID, standing: standing, call: call, done: done})
				h.mu.Unlock()
			}
		}
		return err
	}
}

// noteLeases checks the two ways in which a slot could be given out twice: Redis
// holding too many leases, and a pod freeing another's before its time.
func (h *history) noteLeases(wanted, expired []uint64, held int, at time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range wanted {
		if _, known := h.asked[id]; !known {
			h.asked[id] = at
		}
	}
	if held > concurrentProbes {
		h.overbooked = fmt.Errorf("Redis held %d leases at %v", held, at)
	}
	for _, id := range expired {
		if asked, known := h.asked[id]; known && at < asked+probeTimeout-drift {
			h.overbooked = fmt.Errorf("a lease asked for at %v was freed at %v", asked, at)
		}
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
	model := register()
	for name, swaps := range stretches {
		operations := operationsOf(swaps)
		if result := porcupine.CheckOperationsTimeout(model, operations, time.Minute); result != porcupine.Ok {
			return checked, fmt.Errorf("the %d swaps of %s from %v on are not linearizable: %s", len(swaps), name.key, swaps[0].call, result)
		}
		checked += len(swaps)
	}
	return checked, h.overbooked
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
			write.call = swaps[i].call
		}
		add(write)
	}
	return operations
}

// register holds the last swap to have taken effect.
func register() porcupine.Model {
	return porcupine.Model{
		Init:  func() any { return swap{token: "?"} },
		Equal: func(a, b any) bool { return a.(swap).token == b.(swap).token },
		Step: func(state, input, _ any) (bool, any) {
			held, s := state.(swap), input.(swap)
			switch {
			case s.unseen:
				return true, s
			case s.standing == s.token:
				return held.token == s.expected, s
			}
			return held.token == s.standing && held.token != s.expected, held
		},
	}
}
