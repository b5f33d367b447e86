package sim_test

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/sim"
)

var (
	seeds = flag.Int("seeds", 150, "how many seeds the tests of the guarantees run")
	seed  = flag.Int("seed", -1, "the one seed to run, with a trace")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // runs make much garbage, and keep little
	os.Exit(m.Run())
}

// inParallel calls run for the numbers from 0 up to n, on every core.
func inParallel(n int, run func(i int)) {
	var workers sync.WaitGroup
	for worker, all := 0, runtime.GOMAXPROCS(0); worker < all; worker++ {
		workers.Go(func() {
			for i := worker; i < n; i += all {
				run(i)
			}
		})
	}
	workers.Wait()
}

func printLine(line string) { fmt.Println(line) }

func TestGuarantees(t *testing.T) { checkSeeds(t, *seeds, sim.Check) }

func TestOneKeyKeepsTheGuarantees(t *testing.T) { checkSeeds(t, *seeds, sim.CheckKey) }

func TestManyKeys(t *testing.T) { checkSeeds(t, *seeds/10, sim.CheckKeys) }

func checkSeeds(t *testing.T, n int, check func(uint64, func(string)) error) {
	if *seed >= 0 {
		if err := check(uint64(*seed), printLine); err != nil {
			t.Fatal(err)
		}
		return
	}
	inParallel(n, func(seed int) {
		if err := check(uint64(seed), nil); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	})
}

func TestASeedReplaysExactly(t *testing.T) {
	lines := 0
	for seed := range uint64(10) {
		var runs [2][]string
		for i := range runs {
			check := []func(uint64, func(string)) error{sim.Check, sim.CheckKey, sim.Check, sim.CheckKeys}[seed%4]
			_ = check(seed, func(line string) { runs[i] = append(runs[i], line) })
		}
		if lines += len(runs[0]); !slices.Equal(runs[0], runs[1]) {
			t.Errorf("seed %d ran in two ways", seed)
		}
	}
	if lines < 100 {
		t.Errorf("only %d lines were compared", lines)
	}
}
