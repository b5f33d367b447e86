package circuit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// TestStories runs each file of testdata. A line is a command, then "=>" and the
// color that shows afterwards, after "refused" if the command changed nothing:
//
//	set FIELD VALUE          edit a field of recovery
//	wait DURATION
//	trip | reset ID
//	lock COLOR [DURATION] | unlock
//	probe NAME               ask for a lease
//	good|bad|ignored NAME    end that probe
func TestStories(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no stories")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			equal(t, "the error", err, nil)
			s := story{t: t, probes: map[string]probe{}}
			for i, line := range strings.Split(string(text), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				command, want, _ := strings.Cut(line, "=>")
				got := ""
				if !s.run(append(strings.Fields(command), "", "")) {
					got = "refused "
				}
				got += s.hold.Over(s.state.Color(at(s.now)), at(s.now)).String()
				equal(t, fmt.Sprintf("line %d, %s,", i+1, strings.TrimSpace(command)), got, strings.TrimSpace(want))
			}
		})
	}
}

type story struct {
	t        *testing.T
	now      time.Duration
	recovery circuit.Recovery
	state    circuit.State
	hold     circuit.TimedLock
	asked    uint64
	probes   map[string]probe
}

type probe struct{ id, epoch uint64 }

var outcomes = map[string]circuit.Outcome{"good": circuit.Success, "bad": circuit.Failure, "ignored": circuit.Ignored}

func (s *story) run(words []string) (changed bool) {
	c, now := listed(s.t, circuit.Config{Recovery: s.recovery}), moment(s.now)
	changed = true
	switch verb, name, value := words[0], words[1], words[2]; verb {
	case "set":
		s.set(name, value)
	case "wait":
		s.now += s.duration(name)
	case "trip":
		s.state, changed = s.state.Trip(c, circuit.Cause{}, "pod", now)
	case "reset":
		s.state, changed = s.state.Reset(name, "operator", now)
	case "lock":
		var lock circuit.Lock
		equal(s.t, "the error", lock.Color.UnmarshalText([]byte(name)), nil)
		if value != "" {
			lock.Until = now.Wall.Add(s.duration(value))
		}
		s.hold = s.hold.Update(&lock, now)
	case "unlock":
		s.hold = s.hold.Update(nil, now)
	case "probe":
		s.asked++
		s.probes[name] = probe{s.asked, s.state.Last.Epoch}
		s.state, changed = s.state.Acquire(c, s.probes[name].id, now.Mono)
	case "good", "bad", "ignored":
		p, ok := s.probes[name]
		equal(s.t, "probe "+name+" known", ok, true)
		if changed = p.epoch == s.state.Last.Epoch; changed {
			s.state = s.state.Finish(c, p.id, circuit.ProbeResult{Outcome: outcomes[verb]}, now)
		}
	default:
		s.t.Fatalf("no command is called %q", verb)
	}
	return changed
}

func (s *story) set(field, value string) {
	r := &s.recovery
	durations := map[string]*time.Duration{"coolOff": &r.CoolOff, "maxCoolOff": &r.MaxCoolOff, "probeTimeout": &r.ProbeTimeout}
	counts := map[string]*int{"successes": &r.Successes, "allowedFailures": &r.AllowedFailures, "concurrentProbes": &r.ConcurrentProbes}
	if d := durations[field]; d != nil {
		*d = s.duration(value)
		return
	}
	n, err := strconv.Atoi(value)
	if err != nil || counts[field] == nil {
		s.t.Fatalf("cannot set %s to %q", field, value)
	}
	*counts[field] = n
}

func (s *story) duration(word string) time.Duration {
	d, err := time.ParseDuration(word)
	equal(s.t, "the error", err, nil)
	return d
}
