package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

const keyBase = "signalbox:v1:{shop/pay}:"

var name = store.Name{Namespace: "shop", Name: "pay"}

// bench is a store with the resource shop/pay in it, at epoch 7 and term 5.
type bench struct {
	*store.Store
	t      *testing.T
	redis  *lab.Redis
	watch  *stopwatch.Watch
	spec   circuit.Spec
	mirror store.Mirror
	seq    uint32
}

// onEveryServer runs a test on Redis 7, Redis 8 and Valkey.
func onEveryServer(t *testing.T, test func(*testing.T, *bench)) {
	t.Parallel()
	for _, server := range lab.Servers {
		t.Run(server, func(t *testing.T) {
			b := &bench{t: t, redis: lab.StartServer(t, server, nil), watch: stopwatch.Start()}
			var err error
			b.Store, err = store.New(b.redis.Admin, "", b.watch)
			lab.Must(t, err)
			b.spec, err = circuit.Spec{}.Resolve()
			lab.Must(t, err)
			lab.Must(t, b.apply("uid-1", 2, 5))
			b.mirror.Hear(b.roster().Stored, "")
			test(t, b)
		})
	}
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	lab.Must(t, lab.Equal(what, got, wanted))
}

func (b *bench) apply(uid string, generation, term int64) error {
	first := circuit.State{Last: circuit.Transition{Epoch: 7, Kind: circuit.Created}}
	return b.Apply(b.t.Context(), name, store.Config{UID: uid, Generation: generation, Term: term, Spec: &b.spec}, &first)
}

func (b *bench) query() store.Query { return store.Query{Name: name, UID: "uid-1", Span: time.Minute} }

func (b *bench) roster() store.Roster {
	b.t.Helper()
	roster, err := b.Roster(b.t.Context(), b.query(), time.Time{})
	lab.Must(b.t, err)
	return roster
}

// draft returns a report of some successes and then some failures.
func (b *bench) draft(client string, successes, failures int64) *store.Report {
	var ledger circuit.Ledger
	now := b.watch.Now()
	if successes > 0 {
		ledger.Succeed(&b.spec.Config, successes, now)
	}
	for range failures {
		ledger.Fail(&b.spec.Config, now)
	}
	account := ledger.Account(&b.spec.Config, now)
	account.Node, account.AsOf = "node of "+client, now
	b.seq++
	return &store.Report{
		Client: client, Seq: b.seq, Record: store.Record{Epoch: 7, Account: account},
		Redis: skew.Interval{Earliest: time.Now(), Latest: time.Now()}, Fresh: account.Counts, LastFailure: "timeout",
	}
}

func (b *bench) send(report *store.Report) store.View {
	b.t.Helper()
	result := b.Sync(b.t.Context(), []store.Exchange{{Query: b.query(), Report: report}})[0]
	lab.Must(b.t, result.Err)
	return result.View
}

func (b *bench) trip(author string, term int64) (store.Stored, error) {
	next, _ := b.mirror.State.Trip(&b.spec.Config, circuit.Cause{Rule: "Failures"}, author, circuit.Moment{Watch: b.watch.Now(), Wall: time.Now()})
	return b.Swap(b.t.Context(), store.Swap{Name: name, UID: "uid-1", From: b.mirror, To: next, Term: term})
}

func TestReportsAddUpOnce(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		first := b.draft("a", 10, 2)
		b.send(first)
		b.send(b.draft("b", 0, 1))
		view := b.send(first)
		want(t, "a resend being accepted", view.Accepted, true)
		want(t, "the pool", view.Pool.Counts, circuit.Counts{Successes: 10, Failures: 3, ConsecutiveFailures: 3})
		want(t, "the last failure", view.Pool.LastFailure, "timeout")
		want(t, "many nodes", view.Pool.ManyNodes, true)
		want(t, "the streak after a success", b.send(b.draft("c", 1, 0)).Pool.ConsecutiveFailures, 0)
		for range 100 {
			view = b.send(b.draft("b", 0, 1))
		}
		want(t, "a long streak", view.Pool.ConsecutiveFailures, 100)
	})
}

func TestReportsThatCannotBePlacedAreRefused(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		for why, spoil := range map[string]func(*store.Report){
			"another epoch":   func(r *store.Report) { r.Epoch = 6 },
			"held up":         func(r *store.Report) { r.Redis.Earliest = r.Redis.Earliest.Add(-3 * time.Second) },
			"from the future": func(r *store.Report) { r.Redis.Earliest = r.Redis.Earliest.Add(time.Hour) },
		} {
			report := b.draft("a", 0, 1)
			spoil(report)
			view := b.send(report)
			want(t, why+": accepted", view.Accepted, false)
			want(t, why+": failures", view.Pool.Failures, 0)
		}
	})
}

func TestCallsThatGrewOldOnTheirWayStayOutOfThePool(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		report := b.draft("a", 0, 9)
		report.FreshAge = 2500 * time.Millisecond
		report.Redis.Earliest, report.Redis.Latest = report.Redis.Earliest.Add(-time.Second), report.Redis.Earliest.Add(-time.Second)
		view := b.send(report)
		want(t, "accepted", view.Accepted, true)
		want(t, "the pool", view.Pool.Counts, circuit.Counts{})
	})
}

func TestARollCall(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.send(b.draft("a", 0, 2))
		want(t, "unjudged", b.send(b.draft("b", 0, 3)).Pool.Unjudged, true)
		underWay := b.draft("a", 0, 2)
		call, err := b.CallRoll(t.Context(), b.query(), 7)
		lab.Must(t, err)
		want(t, "answers expected", call.Expected, 2)
		second, err := b.CallRoll(t.Context(), b.query(), 7)
		lab.Must(t, err)
		answer, again := b.draft("b", 0, 0), b.draft("b", 0, 1)
		answer.Account = underWay.Account
		b.send(underWay)
		b.send(answer)
		repeated := b.send(again)
		missing, err := b.Missing(t.Context(), name)
		lab.Must(t, err)
		if repeated.Now.Wall.Sub(call.At) < store.RollCallLimit { // else the machine stalled, and it has lapsed
			want(t, "a second roll call going out", second.At.IsZero(), true)
			want(t, "a second answer being accepted", repeated.Accepted, false)
			want(t, "missing answers", missing, 1)
		}

		roster, err := b.Roster(t.Context(), b.query(), call.At)
		lab.Must(t, err)
		want(t, "still open", roster.Pool.RollCallOpen, false)
		want(t, "accounts", len(roster.Census(7, call.At).Accounts), 2)
		want(t, "accounts of another epoch", len(roster.Census(8, call.At).Accounts), 0)
	})
}

func TestRollCallsAreRateLimited(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.send(b.draft("a", 0, 1))
		began, granted := time.Now(), 0
		for range 50 {
			call, err := b.CallRoll(t.Context(), b.query(), 7)
			lab.Must(t, err)
			if !call.At.IsZero() {
				granted++
				_, err = b.Roster(t.Context(), b.query(), call.At)
				lab.Must(t, err)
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
			report.Leaving = true
			b.send(report)
		}
		roster := b.roster()
		want(t, "attached", len(roster.Attached), 0)
		want(t, "departed", len(roster.Departed), 1)
		want(t, "its node", roster.Departed[0].Account.Node, "node of failed")
		want(t, "records", b.redis.Do("HLEN", keyBase+"clients"), "1")
	})
}

func TestASwapHasOneWinner(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.send(b.draft("a", 1, 1))
		for _, author := range []string{"first", "second"} {
			stored, err := b.trip(author, 0)
			lab.Must(t, err)
			want(t, "the author", stored.State.Last.Author, "first")
			want(t, "the color", stored.State.Color(b.watch.Now()), circuit.Red)
		}
		want(t, "the pool of the new epoch", b.roster().Pool.Counts, circuit.Counts{})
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
			want(t, "the error of "+what, err, store.ErrFenced)
		}
		want(t, "the generation", b.roster().Config.Generation, 2)
		lab.Must(t, b.apply("uid-1", 1, 6)) // as after etcd is restored from a backup
	})
}

func TestDeletionLeavesOnlyAMarkerThatExpires(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		b.send(b.draft("a", 1, 1))
		lab.Must(t, b.Delete(t.Context(), name, 5))
		want(t, "what a late report is told", b.send(b.draft("a", 1, 1)).Presence, store.Deleted)
		_, err := b.trip("a", 0)
		want(t, "a late swap's error", err, store.ErrGone)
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
			{"HSET", keyBase + "pool", "doc", "\x81\xa5epoch\xa17"}, // a table with fields missing
		} {
			b.redis.Do(damage...)
			if _, err := b.Roster(t.Context(), b.query(), time.Time{}); !errors.Is(err, store.ErrCorrupt) {
				t.Fatalf("after %q the error is %v", damage, err)
			}
			lab.Must(t, b.Repair(t.Context(), name))
			want(t, "the resource", b.roster().Presence, store.Present)
		}
		b.redis.Do("HSET", keyBase+"pool", "doc", "\xc1 not msgpack")
		b.redis.Do("HSET", keyBase+"clients", "short", "x", "long", strings.Repeat("\x00", 1<<20))
		b.send(b.draft("a", 1, 0))
		want(t, "clients", len(b.roster().Attached), 1)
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

		b.send(b.draft("a", 0, 1))
		expect(toOperator, store.ClientsChanged, name)
		call, err := b.CallRoll(t.Context(), b.query(), 7)
		lab.Must(t, err)
		want(t, "the roll call's time", expect(toPod, store.RollCalled, name).At, call.At)
		stored, err := b.trip("a", 0)
		lab.Must(t, err)
		want(t, "the pushed token", expect(toPod, store.StateChanged, name).Stored.Token, stored.Token)
		expect(toOperator, store.StateChanged, name)

		b.redis.Do("CLIENT", "KILL", "TYPE", "pubsub")
		expect(toPod, store.Stale, store.Name{})
		expect(toPod, store.Stale, name)
	})
}
