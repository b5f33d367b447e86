package controllers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// tripKeys has the board read a page in which some keys have tripped.
func (s *scene) tripKeys(b *keyBoard, when time.Duration, lost bool, keys ...string) {
	v := &protocol.View{Now: at(when), Keys: protocol.KeyPage{Lost: lost}}
	for _, key := range keys {
		state, _ := circuit.State{}.Trip(&s.spec().Config, circuit.Cause{Rule: "Dead"}, "pod", at(when))
		v.Keys.Changes = append(v.Keys.Changes, protocol.KeyChange{Key: key, Stored: protocol.Stored{State: &state}})
	}
	b.apply(v, &s.spec().Config)
}

func TestAStormOfKeysChangesStatusRarely(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	var shown keyStatus
	var changes []time.Duration
	for when := time.Duration(0); when < 2*time.Minute; when += sec {
		s.tripKeys(b, when, false, fmt.Sprint("tripped at ", when))
		k := b.look(&s.cb, s.spec(), at(when))
		if k.shown.Total != shown.Total {
			changes = append(changes, when)
		} else if k.recheckAt > at(when+maxKeyGap).Mono {
			t.Fatalf("at %v a change is held back, and nothing will come back for it", when)
		}
		shown = k.shown
	}
	want(t, "the changes", fmt.Sprint(changes), "[0s 1s 2s 4s 8s 16s 32s 1m2s 1m32s]")
	want(t, "the list", fmt.Sprint(len(shown.Failing), " ", shown.Failing[0].Key, ", ", shown.Failing[19].Key), "20 tripped at 0s, tripped at 19s")
}

func TestKeysShowSoonAfterAStormHasSettled(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	const lastTrip = 40 * sec
	for when := time.Duration(0); when <= lastTrip; when += sec {
		s.tripKeys(b, when, false, fmt.Sprint("tripped at ", when))
		b.look(&s.cb, s.spec(), at(when))
	}
	k := b.look(&s.cb, s.spec(), at(lastTrip+keysSettleIn-sec))
	want(t, "the total while more may come", k.shown.Total, 33)
	want(t, "the next look", k.recheckAt, at(lastTrip+keysSettleIn).Mono)
	want(t, "the total once none has", b.look(&s.cb, s.spec(), at(lastTrip+keysSettleIn)).shown.Total, 41)
}

func TestKeysThatRedisLostAreNotCalledRecoveredAtOnce(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	s.tripKeys(b, 0, false, "a", "b")
	b.look(&s.cb, s.spec(), at(0))
	s.tripKeys(b, sec, true)
	want(t, "the total just after", b.look(&s.cb, s.spec(), at(sec)).shown.Total, 2)
	want(t, "the total while no pod has put any back", b.look(&s.cb, s.spec(), at(8*sec)).shown.Total, 2)
	s.tripKeys(b, 9*sec, false, "a")
	want(t, "the total when one has begun to", b.look(&s.cb, s.spec(), at(9*sec)).shown.Total, 2)
	want(t, "the total once pods have had their time", b.look(&s.cb, s.spec(), at(9*sec+keysSettleIn)).shown.Total, 1)
}

func TestAKeysLockShowsUntilItEnds(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	s.cb.Spec.PerKey.Locks = []v1alpha1.KeyLock{{Key: "a", Lock: v1alpha1.Lock{Color: "Red"}}}
	s.cb.Spec.EmergencyKeyLocks = []v1alpha1.KeyLock{{Key: "a", Lock: v1alpha1.Lock{Color: "Green", Until: "2027-03-01T04:00:30Z"}}}
	k := b.look(&s.cb, s.spec(), at(0))
	want(t, "the keys under a Green lock", fmt.Sprint(k.shown.Total, k.locked, len(k.events)), "0 1 0")
	want(t, "the next look", k.recheckAt, at(30*sec).Mono)
	want(t, "the Event", b.look(&s.cb, s.spec(), at(30*sec)).events[0].message, "Key a is locked Red")
	k = b.look(&s.cb, s.spec(), at(time.Hour))
	want(t, "the entry", fmt.Sprint(k.shown.Failing[0].Rule, " ", k.shown.Failing[0].Since.Sub(start), " ", k.changing), "Locked 30s false")
}

// nameKeys has the board read a snapshot of each workload, whose keys have just rejected calls.
func nameKeys(b *keyBoard, when time.Duration, byWorkload map[string][]protocol.IsolatedKey) {
	reply := &protocol.Reply{View: protocol.View{Now: at(when)}}
	for workload, keys := range byWorkload {
		for i := range keys {
			keys[i].RejectedAt = reply.RedisTime()
		}
		reply.Snapshots = append(reply.Snapshots, protocol.Snapshot{Snapshot: circuit.Snapshot{Workload: workload, AsOf: reply.RedisTime()}, IsolatedKeys: keys})
	}
	b.readPods(reply, "shop")
}

func describeKeys(s keyStatus) string {
	var words []string
	for _, k := range s.Failing {
		words = append(words, fmt.Sprint(k.Key, " ", k.Color, " ", k.Rule, " ", k.Isolated))
	}
	return fmt.Sprint(s.Total, ": ", strings.Join(words, ", "), "; ", s.Isolated)
}

func TestKeysThatOnlyPodsRejectShowUntilThatStops(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	s.cb.Spec.PerKey.Locks = []v1alpha1.KeyLock{{Key: "locked", Lock: v1alpha1.Lock{Color: "Green"}}}
	s.tripKeys(b, 0, false, "dead")
	nameKeys(b, 0, map[string][]protocol.IsolatedKey{
		"sender":  {{Key: "a", Rule: "Overloaded"}, {Key: "b", Rule: "RampingUp"}},
		"crawler": {{Key: "a", Rule: "Hung", Tripped: true}},
		"late":    {{Key: "dead", Rule: "Dead", Tripped: true}, {Key: "locked", Rule: "Failing"}},
	})
	k := b.look(&s.cb, s.spec(), at(0))
	want(t, "the keys", describeKeys(k.shown), "3: dead Red Dead false, a Red Hung true, b Yellow RampingUp true; map[shop/crawler:1 shop/sender:1]")
	want(t, "the next look", k.recheckAt, at(protocol.IsolatedKeyMemory).Mono)
	want(t, "a change while it goes on", b.look(&s.cb, s.spec(), at(5*sec)).changing, false)

	s.cb.Annotations = map[string]string{v1alpha1.ResetKeyAnnotation: "1 a"}
	want(t, "the keys after a reset", describeKeys(b.look(&s.cb, s.spec(), at(5*sec)).shown), "2: dead Red Dead false, b Yellow RampingUp true; map[shop/sender:1]")
	s.cb.Annotations = nil
	want(t, "the keys with no more rejections", describeKeys(b.look(&s.cb, s.spec(), at(protocol.IsolatedKeyMemory)).shown), "1: dead Red Dead false; map[]")
}

func TestRareRejectionsAllShowAndChangeStatusRarely(t *testing.T) {
	s, b := newScene(t, "1h"), new(keyBoard)
	var shown int32
	changes := 0
	for when := time.Duration(0); when < 10*time.Minute; when += sec {
		if when%(13*sec) == 0 {
			nameKeys(b, when, map[string][]protocol.IsolatedKey{"sender": {{Key: "a", Rule: "Dead", Tripped: true}}})
		}
		total := b.look(&s.cb, s.spec(), at(when)).shown.Total
		if total == 0 && when%(13*sec) == sec {
			t.Fatalf("at %v status is a plain Green, a second after a rejection", when)
		}
		if total != shown {
			shown, changes = total, changes+1
		}
	}
	if most := 2 * int(10*time.Minute/maxKeyGap); changes > most {
		t.Errorf("status changed %d times, want at most %d", changes, most)
	}
}
