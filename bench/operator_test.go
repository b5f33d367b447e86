package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// writers is how many requests the operator has in flight at most.
const writers = 16

const perNamespace = 10

// site is a cluster of resources, with a watch on their status.
type site struct {
	*kubelab.Cluster
	b     *testing.B
	redis *lab.Redis

	ready, writes atomic.Int64
	// red gets the name of each resource that turns Red, other than the flapping one.
	red chan string
}

func BenchmarkOperator(b *testing.B) {
	for _, size := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint("resources=", size), func(b *testing.B) {
			s := newSite(b, size)
			s.forEach(size, func(i int) error { return s.Client.Create(b.Context(), resource("pay", i)) })

			// The clock starts with the process, and so includes its start and its LIST.
			stopWatching := s.watch()
			began := time.Now()
			operator := s.startOperator()
			lab.Within(b, 20*lab.Patience, func() error { return lab.Equal("resources that are Ready", s.ready.Load(), int64(size)) })
			allReady := time.Since(began)

			writes := s.writes.Load()
			time.Sleep(35 * time.Second) // every resource is read again in this time
			atMost(b, "writes-at-rest", float64(s.writes.Load()-writes), 0)

			trips := s.timeTrips(min(size, 100))
			atMost(b, "peak-MiB", peakMiB(b, operator.PID()), 150)
			operator.Kill()
			stopWatching()

			bareAll, bareOne := s.timeBarePatches(size)
			b.ReportMetric(bareAll.Seconds(), "bare-patches-s")
			if size >= 500 {
				atMost(b, "all-Ready-s", allReady.Seconds(), 2*bareAll.Seconds())
			} else {
				b.ReportMetric(allReady.Seconds(), "all-Ready-s") // mostly the process's start
			}
			b.ReportMetric(millis(quantile(bareOne, 0.99)), "bare-patch-p99-ms")
			b.ReportMetric(millis(quantile(trips, 0.5)), "trip-to-status-p50-ms")
			atMost(b, "trip-to-status-p99-ms", millis(quantile(trips, 0.99)), 100+5*millis(quantile(bareOne, 0.99)))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// newSite makes the namespaces for so many resources.
func newSite(b *testing.B, size int) *site {
	s := &site{Cluster: kubelab.Start(b), b: b, redis: lab.StartRedis(b), red: make(chan string, 100*size)}
	kubelab.Build(b, "signalbox")
	s.Kubectl(b, "apply", "-f", lab.Path("config", "credentials", "credentials.yaml"))
	s.forEach(size/perNamespace, func(i int) error {
		return s.Client.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: resource("", i*perNamespace).Namespace}})
	})
	return s
}

// startOperator runs it as the default install does, with a Secret and a user for each namespace.
func (s *site) startOperator(args ...string) *kubelab.Operator {
	return s.StartOperator(s.b, s.redis.URL(), append(args, "--manage-users", "--leader-elect")...)
}

func resource(stem string, i int) *v1alpha1.CircuitBreaker {
	cb := &v1alpha1.CircuitBreaker{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i/perNamespace), Name: fmt.Sprint(stem, "-", i)}}
	cb.Spec.Trip.ConsecutiveFailures, cb.Spec.Recovery.CoolOff = 1, "1h"
	return cb
}

func (s *site) forEach(n int, do func(i int) error) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range writers {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					s.b.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
}

func (s *site) watch() (stop func()) {
	var list v1alpha1.CircuitBreakerList
	lab.Must(s.b, s.Client.List(s.b.Context(), &list, client.Limit(1)))
	events, err := s.Client.Watch(s.b.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	lab.Must(s.b, err)
	go func() {
		colors := make(map[string]v1alpha1.Color)
		for event := range events.ResultChan() {
			cb, ok := event.Object.(*v1alpha1.CircuitBreaker)
			if !ok || event.Type != watch.Modified || !strings.HasPrefix(cb.Name, "pay-") {
				continue
			}
			s.writes.Add(1)
			if colors[cb.Name] == "" && kubelab.Condition(cb, v1alpha1.ConditionReady) == metav1.ConditionTrue {
				s.ready.Add(1)
			}
			if colors[cb.Name] != v1alpha1.ColorRed && cb.Status.Color == v1alpha1.ColorRed {
				s.red <- cb.Name
			}
			colors[cb.Name] = cb.Status.Color
		}
	}()
	return events.Stop
}

// timeTrips times failures that trip, until the watch sees Red, while another
// breaker flaps as fast as one can.
func (s *site) timeTrips(n int) (times []time.Duration) {
	flapping := resource("flapping", 0)
	flapping.Spec.Recovery.CoolOff = "100ms"
	lab.Must(s.b, s.Client.Create(s.b.Context(), flapping))
	s.Await(s.b, flapping.Namespace, flapping.Name, kubelab.HasColor(v1alpha1.ColorGreen))
	pod := newClient(s.b, s.redis.URL(), "node-a")
	flapper := &fleet{pods: []*breaker.Breaker{open(s.b, pod, client.ObjectKeyFromObject(flapping).String())}}
	defer flapper.traffic(200, func(context.Context) error {
		if time.Now().UnixMilli()%400 < 200 {
			return lab.ErrDown
		}
		return nil
	})()
	for i := range n {
		key := client.ObjectKeyFromObject(resource("pay", i))
		name, b := key.Name, open(s.b, pod, key.String())
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		_ = b.Do(context.Background(), func(context.Context) error { return lab.ErrDown })
		select {
		case red := <-s.red:
			lab.Must(s.b, lab.Equal("the resource that turned Red", red, name))
		case <-time.After(lab.Patience):
			s.b.Fatalf("%s did not turn Red", name)
		}
		times = append(times, time.Since(began))
	}
	flaps := s.Await(s.b, flapping.Namespace, flapping.Name, func(*v1alpha1.CircuitBreaker) error { return nil }).Status.Trips
	lab.Must(s.b, lab.Equal("having flapped", flaps > 5, true))
	return times
}

// timeBarePatches writes a real status to n new resources with nothing else
// running, and then changes it on some, one at a time.
func (s *site) timeBarePatches(n int) (all time.Duration, each []time.Duration) {
	last := resource("pay", n-1)
	status := s.Await(s.b, last.Namespace, last.Name, func(*v1alpha1.CircuitBreaker) error { return nil }).Status
	patch := func(i int, status v1alpha1.CircuitBreakerStatus) error {
		old := resource("bare", i)
		cb := old.DeepCopy()
		cb.Status = status
		return s.Client.Status().Patch(s.b.Context(), cb, client.MergeFrom(old))
	}
	s.forEach(n, func(i int) error { return s.Client.Create(s.b.Context(), resource("bare", i)) })
	began := time.Now()
	s.forEach(n, func(i int) error { return patch(i, status) })
	all = time.Since(began)
	for i := range 100 {
		status.Trips++
		began := time.Now()
		lab.Must(s.b, patch(i%n, status))
		each = append(each, time.Since(began))
	}
	return all, each
}

// peakMiB reads a process's greatest resident size, on Linux.
func peakMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	lab.Must(b, err)
	var kib float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	lab.Must(b, err)
	return kib / 1024
}
