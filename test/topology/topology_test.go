// Package topology_test runs the library against each way of deploying Redis.
package topology_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var spec = lab.Spec(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: 500 * time.Millisecond}})

func startPods(t *testing.T, url, name string, n int) (pods []*lab.Pod) {
	t.Helper()
	for i := range n {
		pods = append(pods, lab.StartPod(t, lab.PodSpec{URL: url, Node: fmt.Sprint("node-", i), Breaker: name}))
	}
	return pods
}

// goRound has three pods pool a trip and one recover. A fourth makes no calls,
// and must hear of both. Only a push can tell it of a Red this short.
func goRound(t *testing.T, pods []*lab.Pod) {
	t.Helper()
	idle := pods[3]
	lab.Eventually(t, lab.Sharing(true, pods...))
	told := len(idle.Transitions())
	lab.Eventually(t, func() error {
		for _, p := range pods[:3] {
			p.Try(lab.ErrDown)
		}
		time.Sleep(100 * time.Millisecond)
		return lab.All(breaker.Red, idle)()
	})
	lab.Eventually(t, func() error {
		for _, p := range pods[:3] {
			p.Try(nil)
		}
		return lab.All(breaker.Green, pods[:3]...)()
	})
	lab.Within(t, 5*time.Second, func() error { // half the time to its next heartbeat
		all := idle.Transitions()[told:]
		return lab.Equal("the idle pod having been told of a recovery", len(all) > 0 && all[len(all)-1].Reason == breaker.ReasonRecovered, true)
	})
	time.Sleep(50 * time.Millisecond) // so that the next failures are clearly after these successes
}

// traffic keeps good calls flowing until the function returned is called. None
// may be rejected.
func traffic(t *testing.T, pods []*lab.Pod) (stop func()) {
	done := make(chan struct{})
	var callers sync.WaitGroup
	for _, p := range pods {
		callers.Go(func() {
			for tick := time.Tick(2 * time.Millisecond); ; <-tick {
				if !p.Try(nil) {
					t.Errorf("%s rejected a call", p.Node)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(done)
		callers.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// awaitReports waits until the pods' calls reach the pool again, and they are subscribed.
func awaitReports(t *testing.T, r *lab.Resource, pods []*lab.Pod, subscribers func() int64) {
	t.Helper()
	since := time.Now()
	lab.Eventually(t, func() error {
		fleet, err := r.Fleet()
		fresh := 0
		for _, snapshot := range fleet.Snapshots {
			if int64(snapshot.AsOf) > since.UnixNano() {
				fresh++
			}
		}
		return errors.Join(err, lab.Equal("pods reporting", fresh, len(pods)), lab.Equal("subscribers", subscribers(), int64(len(pods))))
	})
}

func subscribersOn(t *testing.T, servers ...*lab.Redis) func() int64 {
	return func() (n int64) {
		const channel = "signalbox:v1:{default/payments}:pods"
		for _, server := range servers {
			select {
			case <-server.Exited():
			default:
				n += server.Admin.PubSubNumSub(t.Context(), channel).Val()[channel]
			}
		}
		return n
	}
}

func TestEveryServer(t *testing.T) {
	t.Parallel()
	for _, server := range lab.Servers {
		t.Run(server, func(t *testing.T) {
			redis := lab.StartServer(t, server, nil)
			lab.Define(t, lab.OpenStore(t, redis.URL()), "payments", spec)
			goRound(t, startPods(t, redis.URL(), "payments", 4))
		})
	}
}

func TestAClusterSurvivesAMigrationAndAFailover(t *testing.T) {
	t.Parallel()
	const key = "signalbox:v1:{default/payments}:config"
	cluster := lab.StartCluster(t)
	s := lab.OpenStore(t, cluster.URL())
	resource := lab.Define(t, s, "payments", spec)
	for i := range 20 {
		lab.Define(t, s, fmt.Sprint("other-", i), spec)
	}
	names, err := s.Names(t.Context())
	lab.Must(t, errors.Join(err, lab.Equal("breakers found on all shards", len(names), 21)))
	pods := startPods(t, cluster.URL(), "payments", 4)
	goRound(t, pods)

	stop := traffic(t, pods)
	cluster.Migrate(key, func() { time.Sleep(1200 * time.Millisecond) }) // a report from each pod meets the split
	awaitReports(t, resource, pods, subscribersOn(t, cluster.Nodes...))
	stop()
	goRound(t, pods)

	primary := cluster.Owner(key)
	replica := cluster.AddReplica(primary)
	stop = traffic(t, pods)
	primary.Kill()
	lab.Eventually(t, replica.Says("role:master", "INFO", "replication"))
	awaitReports(t, resource, pods, subscribersOn(t, cluster.Nodes...))
	stop()
	goRound(t, pods)
	lab.Must(t, lab.Equal("trips", resource.State().Trips, 3))
}

func TestSentinelSurvivesAFailover(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	auth := []string{"--requirepass", password, "--masterauth", password}
	primary := lab.StartRedis(t, auth...)
	replica := primary.StartReplica(auth...)
	url := fmt.Sprintf("redis+sentinel://:%s@%s?master_name=main", password, lab.StartSentinel(t, primary, password).Addr)
	resource := lab.Define(t, lab.OpenStore(t, url), "payments", spec)
	pods := startPods(t, url, "payments", 4)
	goRound(t, pods)

	stop := traffic(t, pods)
	primary.Kill()
	lab.Eventually(t, replica.Says("role:master", "INFO", "replication"))
	awaitReports(t, resource, pods, subscribersOn(t, replica))
	stop()
	goRound(t, pods)
	lab.Must(t, lab.Equal("trips", resource.State().Trips, 2))
	lab.Must(t, lab.Equal("log lines with the password", pods[0].Logged(password), 0))
}
