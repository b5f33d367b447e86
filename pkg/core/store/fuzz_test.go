package store

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// The first seeds are documents as 0.1.0 wrote them.
const (
	seedSpec1  = `{"format":1,"window":60000000000,"trip":{"consecutiveFailures":5,"failureRate":{"percent":50,"minimumCalls":20}},"minimumNodes":2,"recovery":{"coolOff":5000000000,"maxCoolOff":60000000000,"successes":1,"concurrentProbes":1,"probeTimeout":30000000000},"lock":{"color":"Red","reason":"upgrade","until":"2027-03-01T04:00:00Z"},"skewTolerance":5000000000}`
	seedState1 = `{"format":1,"version":4,"trips":1,"last":{"epoch":8,"kind":"Tripped","time":"2027-01-01T00:00:00Z","author":"A","cause":{"rule":"Failures","failures":3,"lastFailure":"timeout"},"coolOff":5000000000},"setbacks":2,"probeSuccesses":1,"counted":[9],"failedNode":"n","coolOffLeft":4000000000,"leases":[{"id":10,"holder":"A","left":30000000000}]}`
	seedState  = `{"format":2,"version":9,"last":{"epoch":8,"kind":"Recovered","rampUp":1000000000},"control":{"offered":900,"latency":0.02,"limit":{"reason":"Failing","rate":450,"share":0.5}},"coolOffLeft":4000000}`

	heard = circuit.Instant(1000 * time.Hour)
)

func rewrite(t *testing.T, body string, change func(*circuit.State)) string {
	stored, err := decodeState("token", body, 0, heard)
	if err != nil {
		t.Fatal(err)
	}
	change(stored.State)
	written, err := encodeState(stored.State, stored.Unknown, heard)
	if err != nil {
		t.Fatal(err)
	}
	return written
}

func TestFormat1IsReadAndWrittenBackAsFormat2(t *testing.T) {
	upgrade := strings.NewReplacer(`"format":1`, `"format":2`,
		// The probes of a Yellow that is under way start again.
		`"probeSuccesses":1,"counted":[9],`, "", `,"leases":[{"id":10,"holder":"A","left":30000000000}]`, "")
	spec, err := decodeSpec(seedSpec1)
	if written, _ := marshal(specDocument{format, spec}); err != nil || written != upgrade.Replace(seedSpec1) {
		t.Errorf("the config came back as %s, %v", written, err)
	}
	if written := rewrite(t, seedState1, func(*circuit.State) {}); written != upgrade.Replace(seedState1) {
		t.Errorf("the state came back as %s", written)
	}
}

func TestUnknownFieldsOfAStateAreKept(t *testing.T) {
	const later = `{"format":2,"version":4,"trips":1,"incidents":[1,2],"failedNode":"n","last":{"epoch":8,"kind":"Tripped","zone":"a"},"lastTrip":{"epoch":8,"kind":"Tripped","zone":"a"}}`
	written := rewrite(t, later, func(s *circuit.State) {
		s.Version, s.FailedNode, s.Last = 5, "", circuit.Transition{Epoch: 9, Kind: circuit.Reset}
	})
	if want := `{"format":2,"incidents":[1,2],"last":{"epoch":9,"kind":"Reset"},"lastTrip":{"epoch":8,"kind":"Tripped","zone":"a"},"trips":1,"version":5}`; written != want {
		t.Errorf("the state came back as %s", written)
	}
}

func TestTripIsWrittenOnceAndReadAsTheLastTripToo(t *testing.T) {
	config, _ := circuit.Config{}.Resolve()
	tripped := rewrite(t, seedState, func(s *circuit.State) {
		*s, _ = s.Trip(&config, circuit.Cause{Rule: "Dead"}, "A", circuit.Moment{Mono: heard, Wall: time.Unix(1e9, 0).UTC()})
	})
	if strings.Count(tripped, "Dead") != 1 {
		t.Errorf("the trip was written as %s", tripped)
	}
	reset := rewrite(t, tripped, func(s *circuit.State) { *s, _ = s.Reset("id", "B", circuit.Moment{Mono: heard}) })
	if !strings.Contains(reset, `"lastTrip":{"epoch":9,"kind":"Tripped","time":"2001-09-09T01:46:40Z","author":"A","cause":{"rule":"Dead"}`) {
		t.Errorf("after a reset the state is %s", reset)
	}
}

func checkText(t *testing.T, texts ...string) {
	for _, s := range texts {
		if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) || len(s) > circuit.MaxReasonBytes {
			t.Fatalf("%q is not fit to show", s)
		}
	}
}

func FuzzSpec(f *testing.F) {
	f.Add(seedSpec1)
	f.Fuzz(func(t *testing.T, body string) {
		spec, err := decodeSpec(body)
		if err != nil {
			return
		}
		if len(spec.Trip.Rules()) == 0 && !spec.Automatic() || spec.Recovery.CoolOff < 0 || spec.BucketWidth() <= 0 {
			t.Fatalf("a config that gives no protection was accepted: %+v", spec)
		}
		if spec.Lock != nil {
			checkText(t, spec.Lock.Reason)
		}
	})
}

// checkDecoded fails if a state would stick, or could not be used and written again.
func checkDecoded(t *testing.T, stored protocol.Stored) {
	state := stored.State
	checkText(t, state.Last.Cause.Rule, state.Last.Cause.LastFailure, state.LastTrip.Cause.Rule, state.FailedNode)
	config, _ := circuit.Config{}.Resolve()
	later := heard.Add(2*circuit.MaxDuration + time.Hour)
	next, free := state.Acquire(&config, 1, later)
	if !free && state.Share(later) <= 0 {
		t.Fatalf("no call is allowed two days later: %+v", state)
	}
	next = next.Finish(&config, 1, circuit.ProbeResult{Outcome: circuit.Failure}, circuit.Moment{Mono: later})
	if _, err := encodeState(&next, stored.Unknown, later); err != nil {
		t.Fatal(err)
	}
}

func FuzzState(f *testing.F) {
	f.Add(seedState1, int64(time.Second))
	f.Add(seedState, int64(0))
	f.Fuzz(func(t *testing.T, body string, age int64) {
		if stored, err := decodeState("token", body, time.Duration(age), heard); err == nil {
			checkDecoded(t, stored)
		}
		transition := decodeTransition(body)
		checkText(t, string(transition.Kind), transition.Cause.Rule, transition.Cause.LastFailure)
	})
}

func packed[T any](f *testing.F, value T) string {
	encoded, err := msgpack.Marshal(value)
	if err != nil {
		f.Fatal(err)
	}
	return string(encoded)
}

func FuzzMessage(f *testing.F) {
	f.Add(packed(f, wireMessage{Kind: "state", UID: "uid", Token: "token", State: seedState}))
	f.Add(packed(f, wireMessage{Kind: "roll", UID: "uid", At: 1798761600000000}))
	s := &Store{clock: stopwatch.Manual()}
	f.Fuzz(func(t *testing.T, payload string) {
		if m := s.decodeMessage(Name{}, payload); m.Stored.State != nil {
			checkDecoded(t, m.Stored)
		}
	})
}

// FuzzReply damages the parts of a reply that pods write.
func FuzzReply(f *testing.F) {
	snapshot := wireSnapshot{Node: "n", Tally: new(int64), At: 1798761600000000, LastBad: 1, Counts: &wireCounts{Failures: 5}, Streak: []wireRun{{1, 5}}}
	f.Add(packed(f, wireTotals{Sums: wireCounts{Failures: 5}, Failure: wireFailure{Class: "timeout"}}), packed(f, snapshot))
	config, _ := circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 5}}.Resolve()
	f.Fuzz(func(t *testing.T, totals, snapshot string) {
		encoded, _ := msgpack.Marshal(wireReply{Now: 1798761600000000, Totals: totals, Present: []string{snapshot}})
		reply, err := decodeReply(string(encoded), &protocol.Query{}, heard)
		if err != nil {
			return
		}
		checkText(t, reply.Totals.LastFailure.Class)
		for _, s := range reply.Snapshots {
			checkText(t, s.Node, s.Workload, s.IsolatedRule)
		}
		fleet := reply.Fleet(reply.RedisTime())
		if cause, _ := fleet.Judge(&config, config.Trip.Rules()); cause.Calls() < 0 || cause.ConsecutiveFailures < 0 || reply.Totals.Pooled().Calls() < 0 {
			t.Fatalf("counts overflowed: %+v", cause)
		}
	})
}
