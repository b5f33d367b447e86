//go:build upgrade

package upgrade

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const (
	longRed  = "{trip: {consecutiveFailures: 3}, minimumNodes: 1, recovery: {coolOff: 1h}}"
	shortRed = "{trip: {consecutiveFailures: 3}, minimumNodes: 1, recovery: {coolOff: 100ms}}"

	// settle is how long a test watches for a write that must not come.
	settle = 2 * time.Second
)

var record = flag.Bool("record", false, "write what the release left in Redis to "+recordingFile)

// story is one upgrade. Its steps run in order, each on what the last has left.
type story struct {
	site
	release string
	// old is a pod of the release that runs throughout.
	old  *oldPod
	want knowledge
	// was is the statuses that the old operator wrote.
	was map[string]v1alpha1.CircuitBreakerStatus
}

func TestUpgradeFromTheLastRelease(t *testing.T) {
	s := &story{release: buildRelease(t), site: site{kubelab.StartEmpty(t), lab.StartRedis(t)}}
	s.runTheRelease(t)
	if *record {
		s.record(t)
	}
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("a new pod obeys the old data, alone", s.newPodsRunAlone)

	s.install(t, lab.Path())
	operator := s.StartOperator(t, s.redis.URL())
	step("the operator opens the old data", s.theOperatorOpensIt)
	step("new pods open the old data", s.newPodsOpenIt)

	operator.Kill() // so that it repairs nothing
	step("old pods run alone and write nothing", s.oldPodsWriteNothing)
	step("new pods share beside an old one", s.newPodsShare)
	step("an old pod brings back nothing stale after a loss of data", s.redisLosesItsData)
}

// runTheRelease leaves a breaker in each state, with the old operator stopped.
func (s *story) runTheRelease(t *testing.T) {
	s.Kubectl(t, "create", "namespace", "signalbox-system")
	s.install(t, s.release)
	operator := s.StartOperatorProgram(t, filepath.Join(s.release, "bin", "signalbox"), s.redis.URL())
	lockUntil := time.Now().Add(time.Hour).Truncate(time.Second)
	locked := fmt.Sprintf("{lock: {color: Red, reason: maintenance, until: %q}}", lockUntil.UTC().Format(time.RFC3339))
	specs := map[string]string{"red": longRed, "locked": locked, "recovered": shortRed, "yellow": shortRed, "unsent": longRed, "green": longRed, "empty": "{}"}
	for name, spec := range specs {
		s.Apply(t, kubelab.Manifest("default", name, spec))
	}
	s.old = startOldPod(t, s.release, s.redis.URL())
	for name := range specs {
		lab.Eventually(t, func() error { return lab.Equal("having a config", s.redis.Do("EXISTS", key(name, "config")), "1") })
		s.old.awaitShared(name, true)
	}

	s.old.call("red", 0, 3)
	s.old.call("yellow", 0, 3)
	s.old.call("green", 1, 1)
	for trips := range int64(2) {
		s.old.call("recovered", 0, 3)
		s.status(t, "recovered", v1alpha1.ColorYellow, trips+1)
		lab.Eventually(t, func() error { return lab.Equal("the color", s.old.call("recovered", 1, 0).Color, breaker.Green) })
	}
	s.was = map[string]v1alpha1.CircuitBreakerStatus{
		"red": s.status(t, "red", v1alpha1.ColorRed, 1), "locked": s.status(t, "locked", v1alpha1.ColorRed, 0),
		"recovered": s.status(t, "recovered", v1alpha1.ColorGreen, 2), "yellow": s.status(t, "yellow", v1alpha1.ColorYellow, 1),
		"green": s.status(t, "green", v1alpha1.ColorGreen, 0), "empty": s.status(t, "empty", v1alpha1.ColorGreen, 0),
	}
	s.awaitTripEvents(t, "red", 1)
	lab.Eventually(t, func() error { return lab.Equal("unsent Events", s.unsent(t, "red"), 0) })
	operator.Kill()

	s.old.call("unsent", 0, 3)
	lab.Eventually(t, func() error {
		a := s.old.call("unsent", 0, 0)
		return errors.Join(lab.Equal("unsent Events", s.unsent(t, "unsent"), 1), lab.Equal("having the shared trip", a.Trips == 1 && !a.Isolated, true))
	})
	s.awaitTripEvents(t, "unsent", 0)
	s.want = knowledge{}
	for name := range specs {
		s.want[name] = s.old.call(name, 0, 0).Metadata
	}
}

func (s *story) newPodsRunAlone(t *testing.T) {
	s.old.Freeze() // so that whatever changes in Redis is a new pod's doing
	defer s.old.Thaw()
	pods := map[string]*lab.Pod{}
	for name := range s.want {
		pods[name] = s.pod(t, name)
	}
	before := s.dump(t)
	for name, p := range pods {
		lab.Eventually(t, func() error {
			return errors.Join(s.want.obeyedBy(name, p), lab.Sharing(false, p)(), lab.Equal("saying why", p.Logged("upgrade the operator") > 0, true))
		})
	}
	pods["green"].Fail(3)
	lab.Must(t, pods["green"].Rejects())
	pods["yellow"].Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, pods["yellow"]))
	lab.Consistently(t, settle, func() error { return lab.Equal("Redis's data", s.dump(t), before) })
}

func (s *story) theOperatorOpensIt(t *testing.T) {
	s.awaitTripEvents(t, "unsent", 1)
	unsent := s.status(t, "unsent", v1alpha1.ColorRed, 1)
	lab.Must(t, sameTime("the deadline", unsent.RecoveryScheduledAfter.Time, s.want["unsent"].RecoveryScheduledAfter))

	for name, was := range s.was {
		// Only today's operator writes admittedPercent.
		now := s.Await(t, "default", name, func(cb *v1alpha1.CircuitBreaker) error {
			return lab.Equal("the status of "+name+" being new", cb.Status.AdmittedPercent != nil, true)
		}).Status
		want(t, "the color of "+name, now.Color, was.Color)
		want(t, "the trips of "+name, now.Trips, was.Trips)
		want(t, "the recovery of "+name+" being the same", now.RecoveredAt.Equal(was.RecoveredAt), true)
		want(t, "the last trip of "+name, fmt.Sprintf("%+v", now.LastTrip), fmt.Sprintf("%+v", was.LastTrip))
		if name == "red" {
			lab.Must(t, sameTime("the deadline", now.RecoveryScheduledAfter.Time, was.RecoveryScheduledAfter.Time))
		}
		if name == "locked" {
			want(t, "the lock", fmt.Sprintf("%+v", now.Lock), fmt.Sprintf("%+v", was.Lock))
		}
	}
	lab.Eventually(t, func() error { return lab.Equal("unsent Events", s.unsent(t, "unsent"), 0) })
	s.awaitTripEvents(t, "red", 1)
}

func (s *story) newPodsOpenIt(t *testing.T) {
	for name := range s.want {
		p := s.pod(t, name)
		lab.Eventually(t, func() error {
			return errors.Join(lab.Sharing(true, p)(), s.want.obeyedBy(name, p), s.want.knownTo(name, p))
		})
	}
}

func (s *story) oldPodsWriteNothing(t *testing.T) {
	before := s.dump(t)
	late := startOldPod(t, s.release, s.redis.URL())
	for _, p := range []*oldPod{s.old, late} {
		for name := range s.want {
			p.awaitShared(name, false)
		}
		// Its own verdict still protects it.
		want(t, "the color after a run of failures", p.call("green", 0, 20).Color, breaker.Red)
		lab.Eventually(t, func() error {
			return lab.Equal("the color after a good probe", p.call("yellow", 1, 0).Color, breaker.Green)
		})
	}
	for _, name := range []string{"red", "unsent", "locked"} {
		want(t, "the calls that ran on "+name, s.old.call(name, 1, 0).Ran, 0)
	}
	lab.Consistently(t, settle, func() error { return lab.Equal("Redis's data", s.dump(t), before) })
}

func (s *story) newPodsShare(t *testing.T) {
	a, b := s.pod(t, "yellow"), s.pod(t, "yellow")
	lab.Eventually(t, lab.Sharing(true, a, b))
	lab.Eventually(t, lab.All(breaker.Yellow, a, b))
	a.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, a, b))
	a.Fail(3)
	lab.Eventually(t, func() error { return lab.Equal("trips", b.Metadata().Trips, 2) })
	want(t, "the old pod's calls that ran", s.old.call("yellow", 1, 0).Ran, 1)
}

// redisLosesItsData takes away the configs that fence the old pod out. It still
// remembers "yellow" as tripped, which the new pods have since recovered.
func (s *story) redisLosesItsData(t *testing.T) {
	link := proxy.Start(t, s.redis.Addr)
	recovered := lab.StartPod(t, lab.PodSpec{URL: link.URL(), Node: "new-node", Breaker: "yellow"})
	red := lab.StartPod(t, lab.PodSpec{URL: link.URL(), Node: "new-node", Breaker: "red"})
	lab.Eventually(t, lab.Sharing(true, recovered, red))
	lab.Eventually(t, lab.All(breaker.Yellow, recovered))
	recovered.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, recovered))

	link.Cut() // so that the old pod is the first to put its state back
	s.redis.Do("FLUSHALL")
	for _, name := range []string{"yellow", "red"} {
		lab.Eventually(t, func() error {
			return lab.Equal("having a state of "+name, s.redis.Do("EXISTS", key(name, "state")), "1")
		})
	}
	lab.Eventually(t, lab.Sharing(false, recovered, red))
	link.Heal()
	lab.Eventually(t, lab.Sharing(true, recovered, red))
	lab.Consistently(t, settle, func() error {
		return errors.Join(lab.Equal("a call running", recovered.Try(nil), true), red.Rejects())
	})
	s.StartOperator(t, s.redis.URL())
	s.old.awaitShared("yellow", false)
	s.status(t, "yellow", v1alpha1.ColorGreen, 2)
	lab.Eventually(t, lab.Sharing(true, recovered, red))
	lab.Must(t, errors.Join(lab.All(breaker.Green, recovered)(), s.want.obeyedBy("red", red)))
	late := s.pod(t, "red")
	lab.Eventually(t, func() error { return s.want.obeyedBy("red", late) })
}

// record writes down what the release has left, for TestDataOfTheLastReleaseOpens.
func (s *story) record(t *testing.T) {
	r := recording{Time: time.Now(), Known: s.want, Hashes: map[string]map[string][]byte{}, Lists: map[string][]string{}}
	for _, key := range s.redis.Keys() {
		if s.redis.Do("TYPE", key) == "list" {
			r.Lists[key] = s.redis.Admin.LRange(t.Context(), key, 0, -1).Val()
			continue
		}
		r.Hashes[key] = map[string][]byte{}
		for field, value := range s.redis.Admin.HGetAll(t.Context(), key).Val() {
			r.Hashes[key][field] = []byte(value)
		}
	}
	encoded, err := json.MarshalIndent(r, "", " ")
	lab.Must(t, errors.Join(err, os.WriteFile(recordingFile, append(encoded, '\n'), 0o600)))
}
