package circuit_test

import (
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestColorsGoByTheirNames(t *testing.T) {
	for name, color := range map[string]circuit.Color{"Green": circuit.Green, "Yellow": circuit.Yellow, "Red": circuit.Red} {
		written, _ := color.MarshalText()
		equal(t, "the name", string(written), name)
		var read circuit.Color
		equal(t, "the error", read.UnmarshalText(written), nil)
		equal(t, "the color", read, color)
	}
	for _, name := range []string{"", "red", "Color(3)"} {
		if new(circuit.Color).UnmarshalText([]byte(name)) == nil {
			t.Errorf("%q was read as a color", name)
		}
	}
	equal(t, "no color", circuit.Color(3).String(), "Color(3)")
}

func TestLockKeepsItsDeadlineWhenRedisClockSteps(t *testing.T) {
	lock := circuit.Lock{Color: circuit.Red, Until: moment(time.Minute).Wall}
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		stepped := func(d time.Duration) circuit.Moment { return circuit.Moment{Mono: at(d), Wall: moment(d + step).Wall} }
		hold := circuit.TimedLock{}.Update(&lock, moment(0)).Update(&circuit.Lock{Color: lock.Color, Until: lock.Until}, stepped(10*sec))
		equal(t, "the end", hold.Ends(at(10*sec)), at(time.Minute))

		hold = hold.Update(&circuit.Lock{Color: lock.Color, Until: lock.Until}, stepped(time.Minute))
		equal(t, "the lock after its end", hold.Active(at(time.Minute)), nil)
		equal(t, "the end after its end", hold.Ends(at(time.Minute)), circuit.Never)
	}
}

func TestTheLockBeneathAppliesOnceTheTopOneHasEnded(t *testing.T) {
	beneath := &circuit.Lock{Color: circuit.Red, Until: moment(time.Minute).Wall}
	top := &circuit.Lock{Color: circuit.Green, Until: moment(10 * sec).Wall, Then: beneath}
	hold := circuit.TimedLock{}.Update(top, moment(0))
	for when, lock := range map[time.Duration]*circuit.Lock{0: top, 10 * sec: beneath, time.Minute: nil} {
		equal(t, "the lock at "+when.String(), hold.Active(at(when)), lock)
	}
	equal(t, "the first end", hold.Ends(at(0)), at(10*sec))
	stepped := circuit.Moment{Mono: at(sec), Wall: moment(time.Hour).Wall}
	equal(t, "the end of the one left", hold.Update(beneath, stepped).Ends(at(sec)), at(time.Minute))
}

func TestLockTooFarOffToTimeNeverEnds(t *testing.T) {
	hold := circuit.TimedLock{}.Update(&circuit.Lock{Color: circuit.Red, Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, moment(0))
	equal(t, "the color", hold.Over(circuit.Green, at(time.Hour)), circuit.Red)
	equal(t, "the end", hold.Ends(at(0)), circuit.Never)
}

func TestWallNamesOtherInstants(t *testing.T) {
	equal(t, "a second ago", moment(5*sec).WallAt(at(4*sec)), moment(4*sec).Wall)
	equal(t, "what never happened", moment(5*sec).WallAt(0), time.Time{})
}
