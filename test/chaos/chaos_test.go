// Package chaos_test runs pods and two operators under a seeded schedule of faults,
// and checks what was recorded. The seed fixes the schedule, but not the timing.
package chaos_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var (
	faults = flag.Int("faults", 20, "how many faults TestChaos runs")
	seed   = flag.Uint64("seed", 1, "seed of the schedule; 0 picks one")
)

const (
	// agreement is how soon after the last fault pods and status must agree.
	agreement  = 15 * time.Second
	checkEvery = 20 // faults
)

// world is a fleet with its cluster, its Redis and its operators.
type world struct {
	*fleet
	random    *rand.Rand
	cluster   *kubelab.Cluster
	redis     *lab.Redis
	setClock  func(time.Duration)
	operators [2]*kubelab.Operator
	lastFault time.Time
}

func newWorld(t *testing.T, h *history) *world {
	if *seed == 0 {
		*seed = rand.Uint64N(1e9)
	}
	t.Log("seed", *seed)
	w := &world{fleet: &fleet{t: t}, random: rand.New(rand.NewPCG(*seed, 0)), cluster: kubelab.Start(t)}
	w.redis, w.setClock = lab.StartRedisWithClock(t)
	w.restartOperators()
	for _, name := range names {
		w.apply(name, 10)
		w.cluster.Await(t, "default", name, func(*v1alpha1.CircuitBreaker) error { return nil })
	}
	w.fleet, w.lastFault = startFleet(t, w.redis, h, 12), time.Now()
	w.awaitAgreement()
	w.watchStatus()
	return w
}

func (w *world) apply(name string, windowSeconds int) {
	lock := "null"
	if name == locked {
		lock = "{color: Red}"
	}
	w.cluster.Apply(w.t, kubelab.Manifest("default", name, fmt.Sprintf(
		"{window: %ds, trip: {consecutiveFailures: 5}, recovery: {coolOff: %v, probeTimeout: %v, concurrentProbes: %d}, lock: %s}",
		windowSeconds, coolOff, probeTimeout, concurrentProbes, lock)))
}

// restartOperators does what a kubelet would. A leader that was frozen for too
// long exits by itself.
func (w *world) restartOperators() {
	for i, operator := range w.operators {
		if operator != nil {
			select {
			case <-operator.Exited():
				if output := operator.Output.String(); operator.ExitCode() > 0 && !strings.Contains(output, "leader election lost") {
					w.t.Fatalf("an operator crashed: %s", output)
				}
			default:
				continue
			}
		}
		w.operators[i] = w.cluster.StartOperator(w.t, w.redis.URL(), "--leader-elect", "--log-level", "warn")
	}
}

func (w *world) lose(fault func()) {
	if w.history == nil {
		fault()
		return
	}
	w.history.lose(fault)
}

// watchStatus checks every status that is written from now on.
func (w *world) watchStatus() {
	watch, err := w.cluster.Client.Watch(context.Background(), &v1alpha1.CircuitBreakerList{})
	lab.Must(w.t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for event := range watch.ResultChan() {
			if cb, ok := event.Object.(*v1alpha1.CircuitBreaker); ok {
				color := cb.Status.Color
				lies := cb.Name != flaky && color != v1alpha1.ColorUnknown && (color == v1alpha1.ColorGreen) != (cb.Name == healthy)
				if err := errors.Join(kubelab.CheckStatus(cb), w.counts.atMost(cb)); err != nil || lies {
					w.t.Errorf("%s is %s: %v", cb.Name, color, err)
				}
			}
		}
	}()
	w.t.Cleanup(func() {
		watch.Stop()
		<-done
	})
}

// awaitAgreement holds the dependencies as they are, and returns how long after
// the last fault every pod and status said the same, and the truth.
func (w *world) awaitAgreement() time.Duration {
	w.steady.Store(true)
	defer w.steady.Store(false)
	lab.Within(w.t, agreement-time.Since(w.lastFault), func() (err error) {
		w.restartOperators()
		for _, name := range names {
			var cb v1alpha1.CircuitBreaker
			lab.Must(w.t, w.cluster.Client.Get(w.t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &cb))
			green := name == healthy || name == flaky && !w.flakyDown.Load()
			if cb.Status.ObservedGeneration != cb.Generation || cb.Status.Color == v1alpha1.ColorUnknown || (cb.Status.Color == v1alpha1.ColorGreen) != green {
				return fmt.Errorf("%s has the status %+v", name, cb.Status)
			}
			for _, p := range w.pods {
				if m := p.breakers[name].Metadata(); !m.Shared || m.Isolated || m.Trips != cb.Status.Trips || (m.Color == breaker.Green) != green {
					err = errors.Join(err, fmt.Errorf("%s is %s after %d trips, but %s has %+v", name, cb.Status.Color, cb.Status.Trips, p.node, m))
				}
			}
			if name == healthy {
				err = errors.Join(err, w.agreeOnKeys(&cb))
			}
		}
		return err
	})
	return time.Since(w.lastFault)
}

// agreeOnKeys returns an error unless status and every pod list just the keys that are failing.
func (w *world) agreeOnKeys(cb *v1alpha1.CircuitBreaker) (err error) {
	want := []string{dead}
	if w.flakyDown.Load() {
		want = append(want, flaky)
	}
	var listed []string
	for _, key := range cb.Status.FailingKeys {
		listed = append(listed, key.Key)
	}
	if slices.Sort(listed); !slices.Equal(listed, want) {
		err = fmt.Errorf("the failing keys are %v, but status has %v", want, listed)
	}
	for _, p := range w.pods {
		failing := p.breakers[healthy].FailingKeys()
		wrong := func(f breaker.FailingKey) bool { return !f.Shared || !slices.Contains(want, f.Key) }
		if len(failing) != len(want) || slices.ContainsFunc(failing, wrong) {
			err = errors.Join(err, fmt.Errorf("the failing keys are %v, but %s has %+v", want, p.node, failing))
		}
	}
	return err
}

func TestChaos(t *testing.T) {
	w := newWorld(t, newHistory(t))
	var slowest time.Duration
	for done, checked := 0, 0; done < *faults && !t.Failed(); {
		done += w.strike(processFaults, linkFaults, redisFaults)
		if w.restartOperators(); done >= min(checked+checkEvery, *faults) {
			slowest, checked = max(slowest, w.awaitAgreement()), done
			w.awaitCounts()
		}
	}
	w.checkWaits()
	swaps, err := w.history.check()
	lab.Must(t, errors.Join(err, lab.Equal("having recorded swaps", swaps > 0, true)))
	t.Logf("%d swaps were linearizable; pods and status agreed at most %v after a fault", swaps, slowest.Round(time.Millisecond))
}

func TestTheCheckerCatchesABrokenSwap(t *testing.T) {
	redis := lab.StartRedis(t)
	// Several pods probe at once, and each that fails swaps.
	config := breaker.Config{Trip: lab.FiveInARow(0).Trip, Recovery: breaker.Recovery{CoolOff: coolOff, ProbeTimeout: probeTimeout, ConcurrentProbes: 4}}
	lab.Define(t, lab.OpenStore(t, redis.URL()), dead, lab.Spec(config))
	h := newHistory(t)
	h.broken = strings.Replace(swapSource(t, "swap.lua"), "if token ~= request.token then", "if false then", 1)
	for _, p := range startFleet(t, redis, h, 12).pods {
		p.link.Delay(20*time.Millisecond, 0) // so that swaps cross
	}
	lab.Eventually(t, func() error {
		_, err := h.check()
		return lab.Equal("finding a fault", err != nil && strings.HasSuffix(err.Error(), "Illegal"), true)
	})
}

func TestTheCheckerCatchesALeaseGrantedTwice(t *testing.T) {
	for at, legal := range map[time.Duration]bool{probeTimeout / 2: false, probeTimeout: true} {
		h := newHistory(t)
		h.noteLeases([]uint64{1}, nil, 1, 0)
		h.noteLeases([]uint64{2}, []uint64{1}, 1, at)
		_, err := h.check()
		lab.Must(t, lab.Equal(fmt.Sprint("a second lease being legal after ", at), err == nil, legal))
	}
}
