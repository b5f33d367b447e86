// Package keys_test tests a breaker's keys across pods, on a real Redis.
package keys_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	dead    = "dead.example.com:8443"
	forever = time.Hour
	// verdictTime is long enough for a roll call to have come to a trip, if it was going to.
	verdictTime = 3 * protocol.RollCallLimit
)

type fleet struct {
	*lab.Resource
	t     *testing.T
	redis *lab.Redis
	all   []*lab.Pod
}

func fiveInARow(coolOff time.Duration) breaker.Config {
	return breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}, Recovery: breaker.Recovery{CoolOff: coolOff}}
}

// newFleet starts a Redis, and so many pods, each on its own node.
func newFleet(t *testing.T, config breaker.Config, pods int) *fleet {
	t.Helper()
	t.Parallel()
	f := &fleet{t: t, redis: lab.StartRedis(t)}
	f.Resource = lab.Define(t, lab.OpenStore(t, f.redis.URL()), "hooks", lab.Spec(config))
	for range pods {
		f.addPod()
	}
	f.AwaitClients(pods)
	return f
}

func (f *fleet) addPod(opts ...breaker.ClientOption) *lab.Pod {
	f.t.Helper()
	p := lab.StartPod(f.t, lab.PodSpec{URL: f.redis.URL(), Node: fmt.Sprint("node-", len(f.all)), Breaker: "hooks", Client: opts})
	f.all = append(f.all, p)
	return p
}

// kill has the pods fail five times between them on each key, and waits until all reject it.
func (f *fleet) kill(keys ...string) {
	f.t.Helper()
	for _, key := range keys {
		for i := range 5 {
			p := f.all[i%len(f.all)]
			p.On("healthy").Succeed(1)
			p.On(key).Fail(1)
		}
	}
	for _, key := range keys {
		lab.Eventually(f.t, f.tripped(key))
	}
}

// tripped returns a check that every pod knows of the fleet's trip of a key.
func (f *fleet) tripped(key string) func() error {
	return func() error {
		for _, p := range f.all {
			if m := p.For(key).Metadata(); m.Color == breaker.Green || m.Isolated || !m.Shared {
				return fmt.Errorf("on %s, %q is %+v", p.Node, key, m)
			}
		}
		return nil
	}
}

// lists returns a check that Redis has these keys as tripped, and no others.
func (f *fleet) lists(keys ...string) func() error {
	return func() error {
		return lab.Equal("the failing keys", fmt.Sprintf("%q", slices.Sorted(maps.Keys(f.FailingKeys()))), fmt.Sprintf("%q", slices.Sorted(slices.Values(keys))))
	}
}

// dataOfKeys returns the names of what Redis holds for keys.
func (f *fleet) dataOfKeys() string {
	return strings.Join(slices.DeleteFunc(f.redis.Keys(), func(name string) bool { return !strings.Contains(name, "}:key-") }), " ")
}

// addPodOnALink adds a pod, and returns its network path to Redis too.
func (f *fleet) addPodOnALink() (*lab.Pod, *proxy.Proxy) {
	link := proxy.Start(f.t, f.redis.Addr)
	return f.addPod(breaker.WithRedisURL(link.URL())), link
}

// slowRule trips on three calls of which half take over 200 ms.
func slowRule() breaker.Config {
	slow := breaker.SlowCallRate{SlowerThan: 200 * time.Millisecond, MinimumCalls: 3}
	return breaker.Config{Trip: breaker.Trip{SlowCallRate: slow}, Recovery: breaker.Recovery{CoolOff: forever}}
}

// callSlowly makes three slow calls of each key, all at once.
func (f *fleet) callSlowly(p *lab.Pod, keys ...string) {
	permits := make([]breaker.Permit, 3*len(keys))
	for i := range permits {
		permits[i], _ = p.For(keys[i/3]).Allow(f.t.Context())
	}
	time.Sleep(400 * time.Millisecond)
	for i := range permits {
		permits[i].Done(nil)
	}
}

func hosts(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i, ".example.com"))
	}
	return names
}
