package store_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

const keyBase = "signalbox:v1:{shop/pay}:"

var name = store.Name{Namespace: "shop", Name: "pay"}

// bench is a store with the resource shop/pay in it, at epoch 7 and term 5.
type bench struct {
	*store.Store
	t      *testing.T
	redis  *lab.Redis
	clock  *stopwatch.Clock
	spec   circuit.Spec
	mirror protocol.Mirror
	seq    uint64
}

// onEveryServer runs a test on Redis 7, Redis 8 and Valkey.
func onEveryServer(t *testing.T, test func(*testing.T, *bench)) {
	t.Parallel()
	for _, server := range lab.Servers {
		t.Run(server, func(t *testing.T) { test(t, newBench(t, lab.StartServer(t, server, nil))) })
	}
}

func newBench(t *testing.T, redis *lab.Redis) *bench {
	b := &bench{t: t, redis: redis, clock: stopwatch.Start()}
	var err error
	b.Store, err = store.New(b.redis.Admin, "", b.clock)
	lab.Must(t, err)
	b.spec, err = circuit.Spec{}.Resolve()
	lab.Must(t, err)
	lab.Must(t, b.apply("uid-1", 2, 5))
	b.mirror.ApplyReply(b.fleet().Stored, "")
	return b
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	lab.Must(t, lab.Equal(what, got, wanted))
}

func (b *bench) apply(uid string, generation, term int64) error {
	first := circuit.State{Last: circuit.Transition{Epoch: 7, Kind: circuit.Created}}
	return b.Apply(b.t.Context(), name, protocol.Config{UID: uid, Generation: generation, Term: term, Spec: &b.spec}, &first)
}

func (b *bench) try(r protocol.Request) (protocol.Reply, error) {
	r.UID, r.Span, r.Token, r.Epoch = "uid-1", time.Minute, b.mirror.Token, cmp.Or(r.Epoch, 7)
	return b.Do(b.t.Context(), name, &r)
}

func (b *bench) do(r protocol.Request) protocol.Reply {
	b.t.Helper()
	reply, err := b.try(r)
	lab.Must(b.t, err)
	return reply
}

func (b *bench) fleet() protocol.Reply { return b.do(protocol.Request{Op: protocol.OpReadFleet}) }

func (b *bench) callRoll() protocol.Reply {
	return b.do(protocol.Request{Op: protocol.OpStartRollCall, ID: store.NewID()})
}

// draft returns a report of a window with some successes and then some failures.
func (b *bench) draft(client string, successes, failures int64) protocol.Request {
	var window circuit.Window
	now := circuit.Instant(time.Now().UnixMicro() * 1000)
	if successes > 0 {
		window.Succeed(&b.spec.Config, successes, now)
	}
	for range failures {
		window.Fail(&b.spec.Config, now)
	}
	b.seq++
	report := &protocol.Report{Seq: b.seq, NewBad: failures > 0, NewFailures: failures}
	report.Snapshot.Snapshot, report.Node = window.Snapshot(&b.spec.Config, now), "node of "+client
	if report.LastCall = max(report.LastSuccess, report.LastBad); failures > 0 {
		report.LastFailure = protocol.Failure{At: now, Class: "timeout"}
	}
	return protocol.Request{Client: client, Report: report}
}

func (b *bench) trip(author string, term int64) (protocol.Reply, error) {
	next, _ := b.mirror.State.Trip(&b.spec.Config, circuit.Cause{Rule: "Failures", RetryAfter: time.Minute}, author, b.clock.Moment())
	swap := b.mirror.Transition(next)
	swap.Term = term
	return b.try(protocol.Request{Op: protocol.OpSwap, ID: store.NewID(), Swap: swap})
}

func TestTotalsAreTheSumOfTheLastSnapshots(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		first := b.draft("a", 10, 2)
		b.do(first)
		b.do(b.draft("b", 0, 1))
		reply := b.do(first)
		want(t, "a resend being accepted", reply.Accepted, true)
		want(t, "the totals", reply.Totals.Pooled(), circuit.Counts{Successes: 10, Failures: 3, ConsecutiveFailures: 3})
		want(t, "the last failure", reply.Totals.LastFailure.Class, "timeout")
		want(t, "many nodes", reply.Totals.ManyNodes, true)
		reply = b.do(b.draft("a", 4, 0))
		want(t, "the totals after a success", reply.Totals.Pooled(), circuit.Counts{Successes: 4, Failures: 1})
		for i := range 100 {
			reply = b.do(b.draft(fmt.Sprint("pod-", i), 0, 1))
		}
		want(t, "a long streak", reply.Totals.Pooled().ConsecutiveFailures >= 100, true)
	})
}

func TestReportsThatCannotBePlacedAddNothing(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		for why, spoil := range map[string]func(*protocol.Request){
			"another epoch":   func(r *protocol.Request) { r.Epoch = 6 },
			"held up":         func(r *protocol.Request) { r.Report.AsOf = r.Report.AsOf.Add(-3 * time.Second) },
			"from the future": func(r *protocol.Request) { r.Report.AsOf = r.Report.AsOf.Add(time.Hour) },
		} {
			report := b.draft("a", 0, 1)
			spoil(&report)
			reply := b.do(report)
			want(t, why+": accepted", reply.Accepted, why == "another epoch")
			want(t, why+": failures", reply.Totals.Failures, 0)
		}
	})
}

func TestARollCall(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.do(b.draft("a", 0, 2))
		b.do(b.draft("quiet", 0, 0))
		want(t, "unjudged", b.do(b.draft("b", 0, 3)).Totals.Unjudged, true)
		underWay := b.draft("a", 0, 2)
		time.Sleep(time.Millisecond)
		call := b.callRoll()
		want(t, "answers awaited", call.Awaited, 3)
		second := b.callRoll()
		answer, again := b.draft("b", 0, 3), b.draft("b", 0, 4)
		again.Report.Early = true
		b.do(underWay)
		b.do(answer)
		repeated := b.do(again)
		nothingNew := protocol.Request{Op: protocol.OpAnswer, Client: "quiet", RollCall: call.RollCall}
		want(t, "an answer being awaited", b.do(nothingNew).Accepted, true)
		want(t, "the same again", b.do(nothingNew).Accepted, false)
		if repeated.RedisTime().Sub(call.RollCall) < protocol.RollCallLimit { // else the machine stalled, and it has lapsed
			want(t, "a second roll call going out", second.Accepted, false)
			want(t, "a second report of failures being accepted", repeated.Accepted, false)
			want(t, "answers still awaited", b.do(protocol.Request{Op: protocol.OpCountAwaited}).Awaited, 1)
		}

		closed := b.do(protocol.Request{Op: protocol.OpReadFleet, RollCall: call.RollCall})
		want(t, "still open", closed.Totals.RollCallOpen, false)
		want(t, "snapshots", len(closed.Fleet(call.RollCall).Snapshots), 3)
		want(t, "the fields left in the pool", b.redis.Do("HKEYS", keyBase+"pool"), "[totals]")
	})
}

func TestRollCallsAreRateLimited(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.do(b.draft("a", 0, 1))
		began, granted := time.Now(), 0
		for range 50 {
			if call := b.callRoll(); call.Accepted {
				granted++
				b.do(protocol.Request{Op: protocol.OpReadFleet, RollCall: call.RollCall})
			}
		}
		if most := 5 + int(3*time.Since(began).Seconds()); granted < 4 || granted > most {
			t.Fatalf("%d roll calls went out, want 4 to %d", granted, most)
		}
	})
}

func TestADepartedClientsCallsGoOnCounting(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		for client, failures := range map[string]int64{"idle": 0, "failed": 1} {
			report := b.draft(client, 0, failures)
			report.Report.Gone = true
			b.do(report)
		}
		snapshots := b.fleet().Snapshots
		want(t, "snapshots", len(snapshots), 1)
		want(t, "the one left", fmt.Sprint(snapshots[0].Node, " ", snapshots[0].Gone, " ", snapshots[0].Failures), "node of failed true 1")
		want(t, "those in Redis", b.redis.Do("HLEN", keyBase+"clients"), "1")
	})
}

func TestUnknownFieldsOfTheTotalsAreKept(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		const read = `local totals = cmsgpack.unpack(redis.call('HGET', KEYS[1], 'totals')) `
		b.do(b.draft("a", 1, 0))
		b.redis.Do("EVAL", read+`totals.later, totals.traffic.later = 'x', 7 return redis.call('HSET', KEYS[1], 'totals', cmsgpack.pack(totals))`, 1, keyBase+"pool")
		want(t, "successes", b.do(b.draft("b", 1, 0)).Totals.Successes, 2)
		want(t, "the fields", b.redis.Do("EVAL", read+`return {totals.later, totals.traffic.later}`, 1, keyBase+"pool"), "[x 7]")
	})
}

func TestASwapHasOneWinner(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.do(b.draft("a", 1, 1))
		for _, author := range []string{"first", "second"} {
			reply, err := b.trip(author, 0)
			lab.Must(t, err)
			want(t, "winning", reply.Accepted, author == "first")
			want(t, "the author", reply.Stored.State.Last.Author, "first")
			want(t, "the color", reply.Stored.State.Color(b.clock.Now()), circuit.Red)
		}
		want(t, "the totals of the new epoch", b.fleet().Totals.Counts, circuit.Counts{})
		log, err := b.Log(t.Context(), name)
		lab.Must(t, err)
		want(t, "logged transitions", len(log), 1)
		want(t, "the logged rule", log[0].Cause.Rule, "Failures")
		lab.Must(t, b.Announced(t.Context(), name, log[0]))
		want(t, "the log afterwards", b.redis.Do("EXISTS", keyBase+"log"), "0")
	})
}

func TestADeposedLeaderIsFenced(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		_, swapErr := b.trip("operator", 4)
		for what, err := range map[string]error{
			"an older term":       b.apply("uid-1", 3, 4),
			"an older resource":   b.apply("uid-0", 9, 4),
			"an older generation": b.apply("uid-1", 1, 5),
			"a deletion":          b.Delete(t.Context(), name, 4),
			"a swap":              swapErr,
		} {
			want(t, "the error of "+what, err, error(store.FencedError{Term: 5}))
		}
		want(t, "the generation", b.fleet().Config.Generation, 2)
		lab.Must(t, b.apply("uid-1", 1, 6)) // as after etcd is restored from a backup
	})
}

func TestDeletionLeavesOnlyAMarkerThatExpires(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.do(b.draft("a", 1, 1))
		lab.Must(t, b.Delete(t.Context(), name, 5))
		want(t, "what a late report is told", b.do(b.draft("a", 1, 1)).Presence, protocol.Deleted)
		late, err := b.trip("a", 0)
		want(t, "a late swap being refused", err == nil && !late.Accepted, true)
		want(t, "keys", fmt.Sprint(b.redis.Keys()), "["+keyBase+"config]")

		b.redis.Do("EXPIRE", keyBase+"config", 100)
		lab.Must(t, b.Delete(t.Context(), name, 5))
		if ttl := b.redis.Admin.TTL(t.Context(), keyBase+"config").Val(); ttl <= 0 || ttl > 100*time.Second {
			t.Fatalf("a second deletion left the marker %v", ttl)
		}
		lab.Must(t, b.apply("uid-2", 1, 5))
		want(t, "the new config's expiry", b.redis.Do("TTL", keyBase+"config"), "-1")
	})
}

func TestClaims(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		claim := func(c store.Claim) (string, int64) {
			found, term, err := b.Claim(t.Context(), c)
			lab.Must(t, err)
			return found, term
		}
		_, term := claim(store.Claim{Cluster: "east"})
		want(t, "the term of a bid that may not create", term, 0)
		_, first := claim(store.Claim{Cluster: "east", Create: true})
		_, second := claim(store.Claim{Cluster: "east"})
		_, renewed := claim(store.Claim{Cluster: "east", Term: first})
		want(t, "terms growing", first > 0 && second > first && renewed == first, true)
		found, term := claim(store.Claim{Cluster: "west", Create: true})
		want(t, "another cluster's bid", fmt.Sprint(found, " ", term), "east 0")
		_, term = claim(store.Claim{Cluster: "west", Replaces: "east"})
		want(t, "a takeover's term being the latest", term > second, true)
		ahead := term + time.Hour.Milliseconds()
		_, term = claim(store.Claim{Cluster: "west", Above: ahead})
		want(t, "the term of a leader that was fenced", term, ahead+1)
	})
}

func TestNamesAreOnlyThoseUnderThePrefix(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		for _, key := range []string{"signalbox:eu:v1:{a/b}:config", "signalbox2:v1:{a/b}:config", "signalbox:v2:{a/b}:config", "signalbox:v1:owner"} {
			b.redis.Do("SET", key, "x")
		}
		names, err := b.Names(t.Context())
		lab.Must(t, err)
		want(t, "names", fmt.Sprint(names), "map[shop/pay:{}]")
	})
}

func TestRepairMendsWhatStopsTheScripts(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		for _, damage := range [][]any{
			{"SET", keyBase + "clients", "x"},
			{"HSET", keyBase + "pool", "totals", "\x81\xa5epoch\x07"}, // a table with fields missing
		} {
			b.redis.Do(damage...)
			if _, err := b.try(protocol.Request{Op: protocol.OpReadFleet}); !errors.Is(err, store.ErrCorrupt) {
				t.Fatalf("after %q the error is %v", damage, err)
			}
			lab.Must(t, b.Repair(t.Context(), name))
			want(t, "the resource", b.fleet().Presence, protocol.Present)
		}
		b.redis.Do("HSET", keyBase+"pool", "totals", "\xc1 not msgpack")
		b.redis.Do("HSET", keyBase+"clients", "short", "x", "long", strings.Repeat("\x00", 1<<20))
		b.do(b.draft("a", 1, 0))
		want(t, "clients", len(b.fleet().Snapshots), 1)
	})
}

func TestPushes(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		toPod, toOperator := make(chan store.Message, 16), make(chan store.Message, 16)
		pod := b.ListenAsPod(func(m store.Message) { toPod <- m })
		pod.Add(name)
		go pod.Run(t.Context())
		operator := b.ListenAsOperator(func(m store.Message) { toOperator <- m })
		operator.Add(name)
		go operator.Run(t.Context())
		expect := func(messages chan store.Message, kind store.MessageKind, about store.Name) store.Message {
			t.Helper()
			select {
			case m := <-messages:
				want(t, "the message", fmt.Sprint(m.Kind, m.Name), fmt.Sprint(kind, about))
				return m
			case <-time.After(lab.Patience):
				t.Fatal("no message came")
				return store.Message{}
			}
		}
		expect(toPod, store.Stale, name)
		expect(toOperator, store.Stale, name)

		b.do(b.draft("a", 0, 1))
		expect(toOperator, store.ClientsChanged, name)
		call := b.callRoll()
		want(t, "the roll call's time", expect(toPod, store.RollCalled, name).At, call.RollCall)
		swapped, err := b.trip("a", 0)
		lab.Must(t, err)
		want(t, "the pushed token", expect(toPod, store.StateChanged, name).Stored.Token, swapped.Stored.Token)
		expect(toOperator, store.StateChanged, name)

		b.redis.Do("CLIENT", "KILL", "TYPE", "pubsub")
		expect(toPod, store.Stale, store.Name{})
		expect(toPod, store.Stale, name)
	})
}
