package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
)

// fault begins when it is called, and returns what ends it.
type fault struct {
	name  string
	begin func(w *world) (end func())
}

func atOnce() {}

// Faults of different kinds overlap; two of one kind do not.
var (
	linkFaults = []fault{
		{"cut links", onLinks((*proxy.Proxy).Cut)},
		{"blackhole links", onLinks((*proxy.Proxy).Blackhole)},
		{"lose replies", func(w *world) func() {
			heal := onLinks((*proxy.Proxy).LoseReplies)(w)
			return func() {
				for _, p := range w.pods { // the operator may yet clear a pool that it finds with no state
					p.counts.doubt()
				}
				heal()
			}
		}},
		{"delay replies", onLinks(func(p *proxy.Proxy) { p.Delay(0, 300*time.Millisecond) })},
		{"delay requests", onLinks(func(p *proxy.Proxy) { p.Delay(2500*time.Millisecond, 0) })},
	}

	redisFaults = []fault{
		{"freeze Redis", func(w *world) func() {
			w.redis.Freeze()
			return w.redis.Thaw
		}},
		{"restart Redis", func(w *world) func() {
			w.redis.Kill()
			w.countsLost()
			return func() { w.lose(w.redis.Restart) }
		}},
		{"go back to a snapshot", func(w *world) func() {
			w.redis.Do("SAVE")
			return func() {
				w.lose(func() {
					w.redis.Kill()
					w.countsLost()
					w.redis.Restart()
				})
				lab.Must(w.t, os.Remove(filepath.Join(w.redis.Admin.ConfigGet(w.t.Context(), "dir").Val()["dir"], "dump.rdb")))
			}
		}},
		{"FLUSHALL", func(w *world) func() {
			w.lose(func() { w.redis.Do("FLUSHALL") })
			w.countsLost()
			return atOnce
		}},
		{"step Redis's clock", func(w *world) func() {
			w.lose(func() { w.setClock(time.Duration(w.random.IntN(3)-1) * time.Hour) }) // keys may expire
			return atOnce
		}},
		{"SCRIPT FLUSH", commands("SCRIPT FLUSH", "PING")},
		{"close subscriptions", commands("CLIENT KILL TYPE pubsub", "CLIENT KILL TYPE normal")},
		{"fill Redis", commands("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0")},
		{"make Redis read-only", func(w *world) func() {
			return commands("REPLICAOF "+strings.Replace(lab.FreeAddr(w.t), ":", " ", 1), "REPLICAOF NO ONE")(w)
		}},
	}

	processFaults = []fault{
		{"kill an operator", func(w *world) func() {
			w.operators[w.random.IntN(2)].Kill()
			return w.restartOperators
		}},
		{"freeze an operator", func(w *world) func() {
			operator := w.operators[w.random.IntN(2)]
			operator.Freeze()
			return operator.Thaw
		}},
		{"kill a pod", func(w *world) func() {
			p := w.pods[w.random.IntN(len(w.pods))]
			p.link.Cut() // so that it says no goodbye
			p.stop()
			return func() {
				p.link.Heal()
				w.start(p)
			}
		}},
		{"edit a resource", func(w *world) func() {
			w.apply(names[w.random.IntN(len(names))], 10+w.random.IntN(50))
			return atOnce
		}},
	}
)

func onLinks(harm func(*proxy.Proxy)) func(*world) func() {
	return func(w *world) func() {
		victims := w.random.Perm(len(w.pods))[:1+w.random.IntN(len(w.pods))]
		for _, i := range victims {
			harm(w.pods[i].link)
		}
		return func() {
			for _, i := range victims {
				w.pods[i].link.Heal()
			}
		}
	}
}

func commands(begin, end string) func(*world) func() {
	return func(w *world) func() {
		do := func(line string) {
			var command []any
			for word := range strings.FieldsSeq(line) {
				command = append(command, word)
			}
			w.redis.Do(command...)
		}
		do(begin)
		return func() { do(end) }
	}
}

// strike runs up to one fault of each kind, all at once, and returns how many.
func (w *world) strike(kinds ...[]fault) int {
	var ends []func()
	var said []string
	first := w.random.IntN(len(kinds))
	for i, kind := range kinds {
		if f := kind[w.random.IntN(len(kind))]; i == first || w.random.IntN(3) == 0 {
			ends, said = append(ends, f.begin(w)), append(said, f.name)
		}
	}
	length := between(w.random, 100*time.Millisecond, time.Second)
	if w.random.IntN(4) == 0 {
		length += 3 * time.Second // long enough for pods to probe alone
	}
	w.t.Log(time.Now().Format(time.TimeOnly), fmt.Sprintf("%s for %v", strings.Join(said, " + "), length))
	time.Sleep(length)
	for _, i := range w.random.Perm(len(ends)) {
		ends[i]()
	}
	w.lastFault = time.Now()
	time.Sleep(between(w.random, 0, time.Second))
	return len(ends)
}

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return (low + time.Duration(random.Int64N(int64(high-low)))).Round(time.Millisecond)
}
