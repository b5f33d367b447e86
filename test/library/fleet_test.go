package library_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func TestMain(m *testing.M) {
	// These tests spend their time waiting, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	// forever is a cool-off that no test sits out.
	forever = time.Hour
	// settle is how long a test watches for a trip that must not come. It spans a
	// paced report and the roll call after it.
	settle = 1500 * time.Millisecond
)

// threeInARow is the config of most tests: any one node can trip the fleet.
func threeInARow(coolOff time.Duration) breaker.Config {
	return breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, MinimumNodes: 1, Recovery: breaker.Recovery{CoolOff: coolOff}}
}

// fleet is a Redis with a resource called payments in it.
type fleet struct {
	*lab.Resource
	t       *testing.T
	redis   *lab.Redis
	started int
}

func newFleet(t *testing.T, config breaker.Config) *fleet {
	t.Helper()
	return newFleetOn(t, lab.StartRedis(t), config)
}

func newFleetOn(t *testing.T, redis *lab.Redis, config breaker.Config) *fleet {
	t.Helper()
	return &fleet{Resource: lab.Define(t, lab.OpenStore(t, redis.URL()), "payments", lab.Spec(config)), t: t, redis: redis}
}

// start starts a pod, and waits until it is attached.
func (f *fleet) start(spec lab.PodSpec) *lab.Pod {
	f.t.Helper()
	p := f.launch(spec)
	f.AwaitClients(f.started)
	return p
}

func (f *fleet) launch(spec lab.PodSpec) *lab.Pod {
	f.t.Helper()
	if spec.URL == "" {
		spec.URL = f.redis.URL()
	}
	spec.Breaker = "payments"
	f.started++
	return lab.StartPod(f.t, spec)
}

func (f *fleet) pod(node string, opts ...breaker.ClientOption) *lab.Pod {
	f.t.Helper()
	return f.start(lab.PodSpec{Node: node, Client: opts})
}

// pods starts n pods, each on a node of its own.
func (f *fleet) pods(n int) []*lab.Pod {
	f.t.Helper()
	pods := make([]*lab.Pod, n)
	for i := range pods {
		pods[i] = f.launch(lab.PodSpec{Node: fmt.Sprint("node-", f.started)})
	}
	f.AwaitClients(f.started)
	return pods
}

// proxied starts a pod whose link to Redis can fail.
func (f *fleet) proxied(node string) (*lab.Pod, *proxy.Proxy) {
	f.t.Helper()
	link := proxy.Start(f.t, f.redis.Addr)
	return f.start(lab.PodSpec{URL: link.URL(), Node: node}), link
}

// trip fails three calls on the first pod, and waits until all have the shared trip.
func (f *fleet) trip(pods ...*lab.Pod) {
	f.t.Helper()
	trips := f.State().Trips + 1
	pods[0].Fail(3)
	f.awaitTrips(trips, pods...)
}

func (f *fleet) awaitTrips(trips int64, pods ...*lab.Pod) {
	f.t.Helper()
	lab.Eventually(f.t, func() error { return lab.Equal("shared trips", f.State().Trips, trips) })
	for _, p := range pods {
		lab.Eventually(f.t, func() error {
			m := p.Metadata()
			return lab.Equal("having the shared trip on "+p.Node, m.Trips == trips && m.Shared && !m.Isolated, true)
		})
	}
}

// staysGreen fails if the fleet, or any of the pods, trips.
func (f *fleet) staysGreen(pods ...*lab.Pod) {
	f.t.Helper()
	trips := f.State().Trips
	lab.Consistently(f.t, settle, lab.All(breaker.Green, pods...))
	if state := f.State(); state.Tripped() || state.Trips != trips {
		f.t.Fatalf("the fleet tripped: %+v", state.LastTrip)
	}
}

// inMemory returns a pod with no Redis.
func inMemory(t *testing.T, config breaker.Config, opts ...breaker.Option) *lab.Pod {
	t.Helper()
	return lab.StartPod(t, lab.PodSpec{Node: "node-a", Breaker: "payments", Options: append(opts, breaker.WithConfig(config))})
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	lab.Must(t, lab.Equal(what, got, wanted))
}
