package controllers

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const sec = time.Second

// harm adds to Redis's totals of incidents.
func (s *scene) harm(failed, rejected uint64) {
	s.totals.Incidents.Failed += failed
	s.totals.Incidents.Rejected += rejected
}

func (s *scene) reset(when time.Duration) {
	s.cb.Annotations = map[string]string{v1alpha1.ResetAnnotation: when.String()}
	s.step(circuit.Reset, when)
}

// history returns the incidents as "cause start-end failed/rejected actions".
func (s *scene) history() string {
	var lines []string
	for _, i := range s.cb.Status.Incidents {
		line := fmt.Sprint(i.Cause, " ", i.Start.Sub(start), "-")
		if i.End != nil {
			line += i.End.Sub(start).String()
		}
		line += fmt.Sprintf(" %d/%d", i.Failed, i.Rejected)
		for _, action := range i.Actions {
			line += " " + action.Kind
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func TestIncidents(t *testing.T) {
	trip := func(s *scene, when time.Duration) {
		s.step(circuit.Tripped, when)
		s.harm(3, 0)
		s.look(when)
	}
	end := func(s *scene, when time.Duration) {
		s.step(circuit.Recovered, when)
		s.look(when)
	}
	for name, c := range map[string]struct {
		story func(*scene)
		at    time.Duration
		want  string
	}{
		"none":                      {func(*scene) {}, sec, ""},
		"one that goes on":          {func(s *scene) { trip(s, 10*sec); s.harm(1, 50) }, 22 * sec, "ConsecutiveFailures 10s- 4/50"},
		"counts wait for their gap": {func(s *scene) { trip(s, 10*sec); s.harm(1, 50) }, 19 * sec, "ConsecutiveFailures 10s- 3/0"},
		"the last reports come late": {func(s *scene) { trip(s, 10*sec); end(s, 40*sec); s.harm(0, 7) }, 43 * sec,
			"ConsecutiveFailures 10s-40s 3/7"},
		"a whole one while the operator is away": {func(s *scene) { s.step(circuit.Tripped, sec); s.step(circuit.Recovered, 32*sec); s.harm(3, 90) }, time.Hour,
			"ConsecutiveFailures 1s-32s 3/90"},
		"one ends and another begins while it is": {func(s *scene) {
			trip(s, sec)
			s.state.RecoveredAt = at(32 * sec).Wall
			s.step(circuit.Tripped, 50*sec)
		}, time.Minute, "ConsecutiveFailures 50s- 0/0, ConsecutiveFailures 1s-32s 3/0"},
		"two trips": {func(s *scene) { trip(s, sec); end(s, 32*sec); trip(s, 35*sec) }, 36 * sec, "ConsecutiveFailures 35s- 3/0, ConsecutiveFailures 1s-32s 3/0"},
		"Redis is away and comes back empty": {func(s *scene) {
			trip(s, sec)
			s.problem = &problem{v1alpha1.ReasonRedisUnavailable, "down"}
			s.look(2 * sec)
			s.problem, s.totals.Incidents.Failed = nil, 0
			s.look(3 * sec)
			s.harm(3, 20) // the pods give it back
		}, 20 * sec, "ConsecutiveFailures 1s- 3/20"},
		"a lock that ends while the operator is away": {func(s *scene) {
			s.lock(&v1alpha1.Lock{Color: "Red", Until: "2027-03-01T04:00:25Z"})
			s.look(5 * sec)
			s.harm(0, 9)
		}, time.Hour, "LockedRed 5s-25s 0/9 Unlocked"},
		"people act on a trip": {func(s *scene) {
			trip(s, sec)
			s.lock(&v1alpha1.Lock{Color: "Green"})
			s.look(2 * sec)
			s.lock(nil)
			s.look(3 * sec)
			s.reset(4 * sec)
		}, 4 * sec, "ConsecutiveFailures 1s-4s 3/0 LockedGreen Unlocked Reset"},
		"a reset in calm times":      {func(s *scene) { s.reset(4 * sec) }, 4 * sec, "Reset 4s-4s 0/0"},
		"a trip just after one node": {func(s *scene) { s.isolate("a"); s.look(sec); s.isolate(); trip(s, 3*sec) }, 4 * sec, "ConsecutiveFailures 1s- 3/0"},
		"a trip long after one node": {func(s *scene) { s.isolate("a"); s.look(sec); s.isolate(); trip(s, 50*sec) }, 51 * sec,
			"ConsecutiveFailures 50s- 3/0, NodesFailingAlone 1s-50s 0/0"},
		"a node that flaps": {func(s *scene) {
			for when := sec; when < 50*sec; when += 2 * sec {
				s.isolate("a")
				s.look(when)
				s.isolate()
				s.look(when + sec)
			}
		}, time.Minute, "NodesFailingAlone 1s-50s 0/0"},
		"rejections with no cause in sight":    {func(s *scene) { s.harm(5, 2) }, 9 * sec, "Unobserved 9s-9s 5/2"},
		"those of a pod that has just tripped": {func(s *scene) { s.harm(5, 2); s.fleet.isolating = true }, 9 * sec, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "30s")
			s.look(0)
			c.story(s)
			s.look(c.at)
			want(t, "the history", s.history(), c.want)
			want(t, "a change on the same facts", s.look(c.at), false)
		})
	}
}

// drive makes calls at random at a rate, looks every 10 s, and returns when status changed.
func (s *scene) drive(from, to time.Duration, perSecond, failing float64) (writes []time.Duration) {
	dice := rand.New(rand.NewPCG(uint64(from), uint64(perSecond)))
	for when, next := from+10*sec, from; when <= to; when += 10 * sec {
		for ; perSecond > 0 && next < when; next += time.Duration(dice.ExpFloat64() / perSecond * float64(sec)) {
			if s.state.Tripped() {
				s.totals.Calls.Rejected++
				s.harm(0, 1)
			} else if s.totals.Calls.Admitted++; dice.Float64() < failing {
				s.totals.Calls.Failed++
			}
		}
		old := s.cb.Status
		if s.look(when) {
			writes = append(writes, when)
			want(s.t, "the priority of figures", statusPriority(&old, &s.cb.Status), figures)
		}
	}
	return writes
}

func TestSteadyTrafficIsWrittenOnce(t *testing.T) {
	for _, perSecond := range []float64{0.05, 0.5, 3, 20, 500} {
		for _, failing := range []float64{0, 0.01, 0.3} {
			s := newScene(t, "30s")
			s.look(0)
			writes, traffic := s.drive(0, time.Hour, perSecond, failing), s.cb.Status.Traffic
			if len(writes) != 1 || math.Abs(float64(traffic.CallsPerSecond)-perSecond) > 0.5+perSecond/5 {
				t.Errorf("%v calls a second, of which %v fail, were written at %v, and last as %+v", perSecond, failing, writes, traffic)
			}
		}
	}
}

func TestFiguresKeepTheirDistance(t *testing.T) {
	s := newScene(t, "24h")
	s.look(0)
	var writes []time.Duration
	for step := range 30 { // the rate doubles every 10 s, and starts again
		writes = append(writes, s.drive(time.Duration(step)*10*sec, time.Duration(step+1)*10*sec, float64(int(100)<<(step%5)), 0)...)
	}
	want(t, "the writes in Green", fmt.Sprint(writes), "[10s 1m20s 2m30s 3m40s 4m50s]")
	s.drive(5*time.Minute, 7*time.Minute, 100, 0.3)
	want(t, "the failures being about 30%", s.cb.Status.Traffic.FailurePercent/10 == 2 || s.cb.Status.Traffic.FailurePercent/10 == 3, true)

	s.step(circuit.Tripped, 7*time.Minute)
	s.look(7 * time.Minute)
	s.drive(7*time.Minute, 5*time.Hour, 20, 0)
	if n := len(s.drive(5*time.Hour, 6*time.Hour, 20, 0)); n > 40 {
		t.Errorf("the sixth hour of an outage took %d writes", n)
	}
	counted, met := s.cb.Status.Incidents[0].Rejected, s.totals.Incidents.Rejected
	want(t, "its count being within 1%", float64(counted) > 0.99*float64(met), true)
}

func TestTrafficIsMeasuredWhileABreakerFlaps(t *testing.T) {
	for _, green := range []time.Duration{sec, 6 * sec} {
		for _, perSecond := range []uint64{100, 100_000} {
			s := newScene(t, "5s")
			s.look(0)
			s.drive(0, 2*time.Minute, 100, 0)
			when, writes := 2*time.Minute, 0
			// pass makes calls for a time, and looks every second.
			pass := func(length time.Duration, failing bool) {
				for end := when + length; when < end; when += sec {
					shown := s.cb.Status.Traffic.Time
					if s.look(when); s.cb.Status.Traffic.Time != shown {
						writes++
					}
					if calls := &s.totals.Calls; s.state.Tripped() {
						calls.Rejected += perSecond
					} else if calls.Admitted += perSecond; failing {
						calls.Failed += perSecond
					}
				}
			}
			for flap := range 20 {
				s.step(circuit.Tripped, when)
				pass(5*sec, true)
				s.step(circuit.Recovered, when)
				if pass(green, true); flap > 0 {
					want(t, fmt.Sprintf("the failures after %d flaps with %v of Green", flap+1, green), s.cb.Status.Traffic.FailurePercent, 100)
				}
			}
			want(t, "the writes of steady flapping", writes, 1)
			pass(30*sec, false)
			want(t, "the failures half a minute later", s.cb.Status.Traffic.FailurePercent, 0)
		}
	}
}

func TestStatusStaysSmall(t *testing.T) {
	s := newScene(t, "30s")
	for i := range 1000 {
		p := pod{Snapshot: &circuit.Snapshot{Node: fmt.Sprintf("%040d", i%100)}, workload: fmt.Sprintf("%020d/%040d", i%8, i%200), isolated: i%2 == 0}
		s.fleet.pods = append(s.fleet.pods, p)
	}
	for when := time.Duration(0); when < time.Hour; when += time.Minute {
		s.step(circuit.Tripped, when)
		s.harm(1e9, 1e9)
		for range 3 {
			s.lock(&v1alpha1.Lock{Color: "Red", Reason: strings.Repeat("why ", 64)})
			s.look(when + sec)
			s.lock(nil)
			s.look(when + 2*sec)
		}
		s.reset(when + 3*sec)
		s.look(when + 3*sec)
	}
	s.fleet.blame = assignBlame(s.fleet.pods, false)
	s.look(time.Hour)
	status, err := json.Marshal(s.cb.Status)
	want(t, "the lists", fmt.Sprint(len(s.cb.Status.Incidents), len(s.cb.Status.Workloads), len(s.cb.Status.IsolatedNodes), err), "10 20 20 <nil>")
	if t.Log(len(status), "bytes"); len(status) > 16_000 {
		t.Errorf("status has %d bytes", len(status))
	}
}
