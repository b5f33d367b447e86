package store

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// The seeds are documents of format 1, as the fields' order and names stand in Redis.
const (
	seedSpec  = `{"format":1,"window":60000000000,"trip":{"consecutiveFailures":5,"failureRate":{"percent":50,"minimumCalls":20}},"minimumNodes":2,"recovery":{"coolOff":5000000000,"maxCoolOff":60000000000,"successes":1,"concurrentProbes":1,"probeTimeout":30000000000},"lock":{"color":"Red","reason":"upgrade","until":"2027-03-01T04:00:00Z"},"skewTolerance":5000000000}`
	seedState = `{"format":1,"version":4,"trips":1,"last":{"epoch":8,"kind":"Tripped","time":"2027-01-01T00:00:00Z","author":"A","cause":{"rule":"Failures","failures":3,"lastFailure":"timeout"},"coolOff":5000000000},"probeSuccesses":1,"counted":[9],"failedNode":"n","coolOffLeft":4000000000,"leases":[{"id":10,"holder":"A","left":30000000000}]}`

	heard = circuit.Instant(1000 * time.Hour)
)

func TestFormat1ReadsAndWritesBackWhole(t *testing.T) {
	spec, err := decodeSpec(seedSpec)
	if written, _ := marshal(specDocument{format, spec}); err != nil || written != seedSpec {
		t.Errorf("the config came back as %s, %v", written, err)
	}
	state, err := decodeState(seedState, 0, heard)
	if written, _ := encodeState(&state, heard); err != nil || written != seedState {
		t.Errorf("the state came back as %s, %v", written, err)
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
	f.Add(seedSpec)
	f.Fuzz(func(t *testing.T, body string) {
		spec, err := decodeSpec(body)
		if err != nil {
			return
		}
		if len(spec.Trip.Rules()) == 0 || spec.Recovery.CoolOff < circuit.MinWait || spec.BucketWidth() <= 0 {
			t.Fatalf("a config that gives no protection was accepted: %+v", spec)
		}
		if spec.Lock != nil {
			checkText(t, spec.Lock.Reason)
		}
	})
}

// checkDecoded fails if a state would stick, or could not be used and written again.
func checkDecoded(t *testing.T, state *circuit.State, heard circuit.Instant) {
	checkText(t, state.Last.Cause.Rule, state.Last.Cause.LastFailure, state.LastTrip.Cause.Rule, state.FailedNode)
	config, _ := circuit.Config{}.Resolve()
	later := heard.Add(circuit.MaxDuration + time.Hour)
	if state.Tripped() && state.FreeSlots(&config, later) == 0 {
		t.Fatalf("no probe is allowed a day later: %+v", state)
	}
	next, _ := state.Finish(&config, circuit.Probe{Epoch: state.Last.Epoch, Outcome: circuit.Failure}, circuit.Moment{Watch: later})
	if _, err := encodeState(&next, later); err != nil {
		t.Fatal(err)
	}
}

func FuzzState(f *testing.F) {
	f.Add(seedState, int64(time.Second))
	f.Fuzz(func(t *testing.T, body string, age int64) {
		if state, err := decodeState(body, time.Duration(age), heard); err == nil {
			checkDecoded(t, &state, heard)
		}
		transition := decodeTransition(body)
		checkText(t, string(transition.Kind), transition.Cause.Rule, transition.Cause.LastFailure)
	})
}

func FuzzMessage(f *testing.F) {
	f.Add("state uid 1798761600000000 token " + seedState)
	f.Add("roll uid 1798761600000000")
	s := &Store{watch: stopwatch.Manual()}
	f.Fuzz(func(t *testing.T, payload string) {
		if m := s.decodeMessage(Name{}, payload); m.Stored.State != nil {
			checkDecoded(t, m.Stored.State, s.watch.Now())
		}
	})
}

func FuzzRecord(f *testing.F) {
	seed := Record{Epoch: 7, Account: circuit.Account{Node: "n", AsOf: heard, LastBad: heard, Streak: []circuit.Run{{At: heard, N: 5}}}}
	f.Add(append(make([]byte, headerSize), seed.encode()...))
	config, _ := circuit.Config{}.Resolve()
	f.Fuzz(func(t *testing.T, raw []byte) {
		record, ok := decodeRecord(raw)
		if !ok {
			return
		}
		checkText(t, record.Account.Node)
		census := circuit.Census{Accounts: []circuit.Account{record.Account}, CalledAt: record.Account.AsOf}
		if cause, _ := census.Judge(&config, config.Trip.Rules()); cause.Calls() < 0 || cause.ConsecutiveFailures < 0 {
			t.Fatalf("counts overflowed: %+v", cause)
		}
	})
}

// FuzzRoster damages one value of a well-formed reply.
func FuzzRoster(f *testing.F) {
	f.Add(uint8(7), seedSpec, int64(0), true)
	f.Add(uint8(0), "", int64(-1), false)
	s := &Store{watch: stopwatch.Manual()}
	f.Fuzz(func(t *testing.T, at uint8, text string, number int64, isText bool) {
		view := []any{int64(1798761600000000), int64(1), int64(1), "uid", int64(1), int64(1), int64(1), "revision", seedSpec, "token", int64(1798761600000000), seedState}
		view = append(view, int64(0), int64(0), int64(0), int64(0), int64(0), int64(0), "timeout", int64(0), int64(0), int64(0), int64(0))
		if view[int(at)%len(view)] = number; isText {
			view[int(at)%len(view)] = text
		}
		roster, err := s.decodeRoster(&reply{values: []any{view, number, []any{text}, []any{number}}, received: heard}, &Query{})
		if err == nil && roster.Stored.State != nil {
			checkDecoded(t, roster.Stored.State, heard)
		}
		checkText(t, roster.Pool.LastFailure)
	})
}
