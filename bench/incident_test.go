package bench

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// BenchmarkOperatorIncident has many dependencies die at once, and meanwhile locks
// and unlocks another breaker.
func BenchmarkOperatorIncident(b *testing.B) {
	for _, c := range []struct {
		name string
		dead int
		spec v1alpha1.CircuitBreakerSpec
		// every is the time between two calls through one breaker.
		every time.Duration
	}{
		{"coolOff=100ms", 100, v1alpha1.CircuitBreakerSpec{Trip: v1alpha1.Trip{ConsecutiveFailures: 3}, Recovery: v1alpha1.Recovery{CoolOff: "100ms"}}, 20 * time.Millisecond},
		{"empty-spec", 2000, v1alpha1.CircuitBreakerSpec{}, 500 * time.Millisecond},
	} {
		b.Run(fmt.Sprint("dead=", c.dead, "/", c.name), func(b *testing.B) {
			s := newSite(b, c.dead)
			s.forEach(c.dead, func(i int) error {
				cb := resource("pay", i)
				cb.Spec = c.spec
				return s.Client.Create(b.Context(), cb)
			})
			locked := resource("locked", 0)
			lab.Must(b, s.Client.Create(b.Context(), locked))
			defer s.watch()()
			kubeconfig, writes := s.recordWrites()
			s.startOperator("--kubeconfig", kubeconfig)
			lab.Within(b, 20*lab.Patience, func() error { return lab.Equal("resources that are Ready", s.ready.Load(), int64(c.dead)) })
			s.Await(b, locked.Namespace, locked.Name, kubelab.HasColor(v1alpha1.ColorGreen))
			bystander := open(b, newClient(b, s.redis.URL(), "node-b"), client.ObjectKeyFromObject(locked).String())

			var locks []time.Duration
			lockAndUnlock := func() {
				locks = append(locks, s.timeLock(locked, `{"color": "Red"}`, bystander, breaker.Red), s.timeLock(locked, "null", bystander, breaker.Green))
			}
			defer s.failCalls(c.dead, c.every)()
			began, shown := time.Now(), make(map[string]bool)
			for ; len(shown) < c.dead; time.Sleep(500 * time.Millisecond) {
				if lockAndUnlock(); time.Since(began) > 10*lab.Patience {
					b.Fatalf("only %d have shown Red", len(shown))
				}
				for len(s.red) > 0 {
					shown[<-s.red] = true
				}
			}
			b.ReportMetric(time.Since(began).Seconds(), "all-Red-s")

			// A lock is a person's write, so the two are measured apart.
			allRed := time.Now()
			time.Sleep(30 * time.Second)
			busiest := writes.busiestSecond(allRed)
			for range 10 {
				lockAndUnlock()
			}
			atMost(b, "writes/s", float64(busiest), 20)
			atMost(b, "slowest-lock-ms", millis(quantile(locks, 1)), 1000)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// writeTimes is when each of the operator's writes set out for the API server.
type writeTimes struct {
	mu    sync.Mutex
	times []time.Time
}

// recordWrites returns a kubeconfig that leads through a proxy, which notes each
// write. A scrape of thousands of breakers takes too long to count one second by.
func (s *site) recordWrites() (kubeconfig string, writes *writeTimes) {
	config, err := clientcmd.BuildConfigFromFlags("", s.KubeconfigOf(s.b, "signalbox-system", "signalbox"))
	lab.Must(s.b, err)
	target, err := url.Parse(config.Host)
	lab.Must(s.b, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(config)
	lab.Must(s.b, err)
	writes = new(writeTimes)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.mu.Lock()
			writes.times = append(writes.times, time.Now())
			writes.mu.Unlock()
		}
		proxy.ServeHTTP(w, r)
	}))
	s.b.Cleanup(server.Close)
	return s.KubeconfigAt(s.b, server.URL, "signalbox-system", "signalbox"), writes
}

// busiestSecond returns the most writes in any one second after a time.
func (w *writeTimes) busiestSecond(after time.Time) (most int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := 0
	for last, at := range w.times {
		for first <= last && (w.times[first].Before(after) || at.Sub(w.times[first]) >= time.Second) {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// failCalls keeps making failing calls through n breakers.
func (s *site) failCalls(n int, every time.Duration) (stop func()) {
	pod := newClient(s.b, s.redis.URL(), "node-a")
	breakers := make([]*breaker.Breaker, n)
	for i := range breakers {
		breakers[i] = open(s.b, pod, client.ObjectKeyFromObject(resource("pay", i)).String())
	}
	ctx, cancel := context.WithCancel(s.b.Context())
	var callers sync.WaitGroup
	for i, b := range breakers {
		callers.Go(func() {
			for time.Sleep(every * time.Duration(i) / time.Duration(n)); ctx.Err() == nil; time.Sleep(every) {
				_ = b.Do(ctx, func(context.Context) error { return lab.ErrDown })
			}
		})
	}
	return func() {
		cancel()
		callers.Wait()
	}
}

// timeLock times an edit of the lock, from its request until a pod has the color.
func (s *site) timeLock(cb *v1alpha1.CircuitBreaker, lock string, pod *breaker.Breaker, color breaker.Color) time.Duration {
	began := time.Now()
	lab.Must(s.b, s.Client.Patch(s.b.Context(), cb, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"emergencyLock": `+lock+`}}`))))
	lab.Eventually(s.b, func() error { return lab.Equal("the pod's color", pod.Color(), color) })
	return time.Since(began)
}
