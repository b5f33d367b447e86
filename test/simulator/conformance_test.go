// Package simulator_test shows that the simulator can be trusted: its Redis answers
// as the real scripts do, and it finds faults that are put back into the source.
package simulator_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// pair is the real Redis and the model, which get the same random requests.
type pair struct {
	t     *testing.T
	dice  *rand.Rand
	clock *stopwatch.Clock
	redis *lab.Redis
	store *store.Store
	model *sim.Redis
	// What the requests are made from:
	config protocol.Config
	last   protocol.Reply
	state  circuit.State
	seq    uint64
	roll   circuit.Instant
	offset time.Duration
	pushes int
	seen   map[string]bool
	// keys has the last reply about each key, and cursors those that pages have ended with.
	keys    map[string]protocol.Reply
	cursors []protocol.KeyCursor
}

var name = store.Name{Namespace: "shop", Name: "pay"}

func TestTheModelAnswersAsTheScriptsDo(t *testing.T) {
	redis, setClock := lab.StartRedisWithClock(t)
	p := &pair{t: t, dice: rand.New(rand.NewPCG(1, 1)), clock: stopwatch.Manual(), redis: redis, model: new(sim.Redis), seen: map[string]bool{}}
	p.keys, p.cursors = map[string]protocol.Reply{}, []protocol.KeyCursor{{}}
	var err error
	p.store, err = store.New(redis.Admin, "", p.clock)
	lab.Must(t, err)
	p.apply()
	for range 10_000 {
		switch n := p.dice.IntN(1000); {
		case n < 25: // rounds pass, calls age, and sometimes the clock steps back
			p.offset += time.Duration(p.dice.IntN(18)-3) * time.Second
			setClock(p.offset)
		case n < 27:
			redis.Do("FLUSHALL")
			p.model = new(sim.Redis)
		case n < 35:
			p.apply()
		case n < 450:
			p.compare(p.keyRequest())
		default:
			p.compare(p.request())
		}
	}
	lab.Must(t, lab.Equal("publications", fmt.Sprint("calls=", p.pushes), commandCalls(redis, "publish")))
	for _, want := range []string{"0 true", "0 false", "1 true", "1 false", "2 true", "2 false", "3 true", "3 false", "4 true", "4 false", "5 true", "leases", "gone", "failures",
		"key 0 true", "key 0 false", "key 1 true", "key 1 false", "key 2 true", "key 2 false", "key 3 true", "changes", "lost", "reset"} {
		lab.Must(t, lab.Equal("having seen "+want, p.seen[want], true))
	}
}

func commandCalls(redis *lab.Redis, command string) string {
	_, stats, _ := strings.Cut(redis.Do("INFO", "commandstats"), "cmdstat_"+command+":")
	calls, _, _ := strings.Cut(stats, ",")
	return calls
}

func (p *pair) apply() {
	spec, err := circuit.Spec{Config: circuit.Config{MinimumNodes: 1 + p.dice.IntN(2)}}.Resolve()
	lab.Must(p.t, err)
	p.config = protocol.Config{UID: "uid", Generation: p.config.Generation + 1, Term: 1, Spec: &spec}
	first := circuit.State{Last: circuit.Transition{Epoch: p.state.Last.Epoch + 1, Kind: circuit.Created}}
	lab.Must(p.t, p.store.Apply(p.t.Context(), name, p.config, &first))
	// The store picks the serial, the revision and the token.
	reply, err := p.store.Do(p.t.Context(), name, &protocol.Request{})
	lab.Must(p.t, err)
	p.config = reply.Config
	p.pushes += len(p.model.Apply(p.config, reply.Stored.Token, &first, 0, reply.RedisTime()))
}

func (p *pair) chance(percent int) bool { return p.dice.IntN(100) < percent }

func (p *pair) request() *protocol.Request {
	r := &protocol.Request{
		Client: fmt.Sprint("pod-", p.dice.IntN(1+p.dice.IntN(8))), Epoch: p.state.Last.Epoch, ID: fmt.Sprint("id-", p.dice.IntN(1000)),
		Query: protocol.Query{UID: "uid", Revision: p.config.Revision, Token: p.last.Stored.Token, LockedGreen: p.chance(1), Span: 20 * time.Second},
	}
	switch n := p.dice.IntN(100); {
	case n < 3:
		r.Epoch--
	case n < 5:
		r.UID = []string{"", "another"}[n%2]
	case n < 10:
		r.Token, r.Revision = "old", "old"
	case n < 20:
		r.Expired = p.leases()
	}
	if p.chance(80) {
		r.RollCall = p.roll
	}
	switch n := p.dice.IntN(100); {
	case n < 3:
		next := p.state
		next.Version++
		next.Last.Epoch += uint64(n % 2)
		next.Last.Kind = []circuit.Kind{circuit.Reset, circuit.Created}[p.dice.IntN(2)]
		r.Op, r.Swap = protocol.OpSwap, &protocol.Swap{State: next, Push: p.chance(50), Notify: p.chance(50), Log: p.chance(20)}
	case n < 12:
		r.Op = protocol.OpStartRollCall
	case n < 20:
		if r.Op, r.Recorded = protocol.OpReadFleet, p.incidentCalls(); p.chance(10) {
			r.RollCall += 1000
		}
	case n < 28:
		r.Op = protocol.OpAnswer
	case n < 32:
		r.Op = protocol.OpCountAwaited
	case n < 97:
		r.Report = p.report(r.Client)
	}
	if cursor := p.cursors[max(0, len(p.cursors)-1-p.dice.IntN(30))]; p.chance(50) {
		r.Keys = &cursor
	}
	if r.Op == protocol.OpReadFleet && p.chance(30) {
		r.Client = "" // the operator
	}
	return r
}

// keyRequest returns a request about one of a few keys.
func (p *pair) keyRequest() *protocol.Request {
	r, key := p.request(), []string{"", "a", "b\xff"}[p.dice.IntN(3)]
	last := p.keys[key]
	var state circuit.State
	if last.Stored.State != nil {
		state = *last.Stored.State
	}
	r.Key, r.Keys = &protocol.KeyQuery{Name: key, IdleTimeout: time.Minute, MinimumNodes: 2}, nil
	r.Epoch, r.Token, r.RollCall = state.Last.Epoch, "", last.RollCall
	if p.chance(20) {
		r.Epoch = 0
	}
	if r.Report != nil {
		r.Report.CallTotals = protocol.CallTotals{} // a key's calls are counted with its parent's
	}
	switch {
	case r.Op == protocol.OpAnswer:
		r.Op = protocol.OpCountAwaited
	case r.Op == protocol.OpSwap || p.chance(3):
		state.Last.Epoch, state.Last.CoolOff = state.Last.Epoch+1, time.Duration(p.dice.IntN(2))*time.Second
		state.LastTrip.Time = time.Now().Add(p.offset - time.Duration(p.dice.IntN(60))*time.Second).Truncate(time.Millisecond).UTC()
		r.Op, r.Report, r.Token = protocol.OpSwap, nil, last.Stored.Token
		r.Swap = &protocol.Swap{State: state, Push: p.chance(50), Notify: p.chance(50), Unlisted: p.chance(20), PutBack: p.chance(50), Keep: time.Duration(p.dice.IntN(3)) * time.Minute}
	}
	return r
}

func (p *pair) leases() (ids []uint64) {
	for range p.dice.IntN(3) {
		if id := 1 + p.dice.Uint64N(8); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p *pair) calls() protocol.CallTotals {
	return protocol.CallTotals{Admitted: p.dice.Uint64N(1000), Failed: p.dice.Uint64N(9), Rejected: p.dice.Uint64N(3), IncidentFailed: p.dice.Uint64N(3), KeysRejected: p.dice.Uint64N(3)}
}

func (p *pair) incidentCalls() protocol.IncidentCalls {
	return protocol.IncidentCalls{Failed: p.dice.Uint64N(200), Rejected: p.dice.Uint64N(200)}
}

func (p *pair) report(pod string) *protocol.Report {
	micros := func(most int) time.Duration { return time.Duration(p.dice.IntN(most)) * time.Microsecond }
	now := circuit.Instant(time.Now().Add(p.offset).UnixMicro() * 1000).Add(-micros(3000))
	if p.chance(4) {
		now = now.Add(micros(8e6) - 4*time.Second)
	}
	sometime := func() circuit.Instant {
		if p.chance(30) {
			return 0
		}
		return now.Add(-micros(50_000))
	}
	if p.chance(95) { // else it is a resend
		p.seq++
	}
	r := &protocol.Report{Seq: p.seq, Calling: p.chance(80), Early: p.chance(40), Notify: p.chance(10), NewBad: p.chance(30)}
	if p.chance(30) {
		r.KeySuccess = now.Add(micros(5000))
	}
	r.Namespace, r.CallTotals = "billing", p.calls()
	r.Counted = protocol.Counted{Own: p.calls(), Fleet: p.incidentCalls(), Series: p.last.Totals.Series - p.dice.Int64N(2)}
	if p.chance(5) { // as after Redis's clock has stepped back
		r.Counted.Series += p.dice.Int64N(10e6)
	}
	r.Snapshot.Snapshot = circuit.Snapshot{
		Node: "node of " + pod, Workload: "app", AsOf: now, Uncertainty: micros(5000), Gone: p.chance(10),
		LastCall: sometime(), LastSuccess: sometime(), LastBad: sometime(), OldestBad: sometime(),
		Counts: circuit.Counts{Successes: p.dice.Int64N(100), Failures: p.dice.Int64N(5), SlowCalls: p.dice.Int64N(2)},
		Recent: circuit.Recent{Calls: float64(p.dice.IntN(20)), Failures: float64(p.dice.IntN(2))},
	}
	if p.chance(50) {
		r.LastSuccess, r.ConsecutiveFailures, r.NewFailures = 0, 2, p.dice.Int64N(3)
		r.Streak, r.LastFailure = []circuit.Run{{At: now.Add(-micros(100)), N: 2}}, protocol.Failure{At: now.Add(micros(2000)), Class: pod}
	}
	if p.chance(20) {
		r.IsolatedKeys = []protocol.IsolatedKey{{Key: "", Rule: "Dead", Tripped: true, RejectedAt: now}, {Key: "b\xff", Rule: "Failing", RejectedAt: now.Add(-micros(5e6))}}
	}
	if p.chance(10) {
		r.IsolatedAt, r.IsolatedRule = now, "Dead"
	}
	if p.chance(50) {
		r.Traffic = circuit.Traffic{Started: float64(p.dice.IntN(50)), Latency: circuit.Durations{N: 2, LogSum: -p.dice.Float64()}}
	}
	if p.chance(40) {
		r.Probes = &protocol.ProbeReport{Hold: p.leases(), Want: p.leases(), Slots: 3, Successes: p.dice.IntN(3), Failures: p.dice.IntN(2), Unused: p.chance(10)}
	}
	return r
}

func (p *pair) compare(request *protocol.Request) {
	got, err := p.store.Do(p.t.Context(), name, request)
	lab.Must(p.t, err)
	answer, pushes := p.model.Do(request, p.clock.Now(), got.RedisTime())
	want := *answer.Heard(p.clock.Now())
	p.pushes += len(pushes)
	for _, reply := range []*protocol.Reply{&got, &want} {
		slices.SortFunc(reply.Snapshots, func(a, b protocol.Snapshot) int { return cmp.Compare(a.Node, b.Node) })
		if request.Op >= protocol.OpAnswer { // these are no scripts, and do not tell the time
			reply.Now = circuit.Moment{}
		}
		if state := reply.Stored.State; state != nil {
			state.WaitEnds = 0 // the model was not there when the first state was written
		}
		for _, change := range reply.Keys.Changes {
			change.Stored.State.WaitEnds = 0
		}
	}
	if !reflect.DeepEqual(got, want) {
		p.t.Fatalf("after %+v\nwith %+v\nRedis says     %+v\nthe model says %+v", request, request.Report, got, want)
	}

	p.seen["changes"], p.seen["lost"] = p.seen["changes"] || len(got.Keys.Changes) > 1, p.seen["lost"] || got.Keys.Lost
	if p.seen["reset"] = p.seen["reset"] || got.KeyWasReset; request.Keys != nil {
		p.cursors = append(p.cursors, got.Keys.Next)
	}
	if key := request.Key; key != nil {
		p.seen[fmt.Sprint("key ", request.Op, got.Accepted)] = true
		if got.RollCall = cmp.Or(got.RollCall, p.keys[key.Name].RollCall); request.Op < protocol.OpAnswer {
			p.keys[key.Name] = got
		}
		return
	}
	p.seen[fmt.Sprint(request.Op, got.Accepted)] = true
	p.seen["leases"] = p.seen["leases"] || len(got.Totals.Probes.Leases) == 3
	p.seen["failures"] = p.seen["failures"] || len(got.Totals.NewFailures) > 2
	p.seen["gone"] = p.seen["gone"] || slices.ContainsFunc(got.Snapshots, func(s protocol.Snapshot) bool { return s.Gone })
	if request.Op < protocol.OpAnswer && request.UID == "uid" {
		p.last, p.roll = got, cmp.Or(got.RollCall, p.roll)
		if got.Stored.State != nil {
			p.state = *got.Stored.State
		}
	}
}
