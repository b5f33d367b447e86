package library_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// These tests are about what an incident costs Redis. The largest run by themselves,
// since their many pods would slow the other tests.

// frozenSubscriber subscribes as a pod does, and reads nothing. The function returned
// thaws it, and tells how many bytes had been waiting.
func (f *fleet) frozenSubscriber() (thaw func() int) {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.redis.Addr)
	lab.Must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	reader := bufio.NewReader(conn)
	readThrough := func(command, last string) (bytes int) {
		_, err := fmt.Fprintf(conn, "%s\r\n", command)
		lab.Must(f.t, err)
		for {
			line, err := reader.ReadString('\n')
			if lab.Must(f.t, err); line == last+"\r\n" {
				return bytes
			}
			bytes += len(line)
		}
	}
	readThrough("SUBSCRIBE "+keyBase+"pods", ":1")
	return func() int { return readThrough("PING thawed", "thawed") }
}

func TestIgnoredProbesDoNotFloodRedis(t *testing.T) {
	t.Parallel()
	f := newFleetOn(t, lab.StartRedis(t, "--maxmemory", "128mb"), threeInARow(100*time.Millisecond))
	pods := f.pods(20)
	f.trip(pods...)
	lab.Eventually(t, lab.All(breaker.Yellow, pods...))
	var frozen []func() int
	for range 20 {
		frozen = append(frozen, f.frozenSubscriber())
	}
	var stops []func()
	for _, p := range pods {
		stops = append(stops, every(t, 10*time.Millisecond, func() { p.Try(breaker.Ignore(lab.ErrDown)) }))
	}
	began, before := time.Now(), f.redis.Scripts()
	time.Sleep(8 * time.Second) // the average includes a first burst of up to 10
	scripts := f.redis.Scripts() - before
	rate := float64(scripts) / time.Since(began).Seconds() / float64(len(pods))

	var probes uint64
	for i, p := range pods {
		stops[i]()
		probes += p.Stats().Ignored
	}
	waiting := 0
	for _, thaw := range frozen {
		waiting += thaw()
	}
	t.Logf("%.1f scripts a second for each pod, %d probes, %d bytes waiting for frozen subscribers", rate, probes, waiting)
	want(t, "probes having run", probes > 0, true)
	want(t, "at most 12 scripts a second", rate <= 12, true)
	want(t, "under 64 kB waiting", waiting < 64_000, true)
	pods[0].Probe(nil)
	lab.Eventually(t, f.recovered)
}

func TestARecoveryByAThousandProbesSendsLittle(t *testing.T) {
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ConcurrentProbes, config.Recovery.Successes = 100, 1000
	f := newFleet(t, config)
	pods := f.pods(100)
	f.trip(pods...)
	before := f.redis.Traffic()
	for _, p := range pods {
		every(t, 20*time.Millisecond, func() { p.Try(nil) })
	}
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	megabytes := float64(f.redis.Traffic()-before) / 1e6
	lab.Eventually(t, f.recovered)
	t.Logf("%.1f MB went to and from Redis", megabytes)
	want(t, "the probes that ended the trip being 1000 or more", f.State().Last.Cause.Successes >= 1000, true)
	want(t, "under 50 MB", megabytes < 50, true)
}

var podConnection = regexp.MustCompile(` name=(pod-\d+) `)

func TestAnOutageOfManyBreakersOpensFewConnections(t *testing.T) {
	const pods, breakers = 40, 30
	redis := lab.StartRedis(t)
	store := lab.OpenStore(t, redis.URL())
	resources := make([]*lab.Resource, breakers)
	for i := range resources {
		resources[i] = lab.Define(t, store, fmt.Sprint("service-", i), lab.Spec(lab.FiveInARow(forever)))
	}
	var opened []*breaker.Breaker
	for i := range pods {
		p := lab.StartPod(t, lab.PodSpec{URL: fmt.Sprint(redis.URL(), "?client_name=pod-", i), Node: fmt.Sprint("node-", i), Breaker: "service-0"})
		for _, r := range resources {
			b, err := p.Client.Breaker(t.Context(), r.Name.String())
			lab.Must(t, err)
			opened = append(opened, b)
		}
	}
	for _, r := range resources {
		r.AwaitClients(pods)
	}

	for range 5 {
		for _, b := range opened {
			_ = b.Do(t.Context(), func(context.Context) error { return lab.ErrDown })
		}
	}
	for _, r := range resources {
		lab.Eventually(t, func() error { return lab.Equal(r.Name.String()+" having tripped", r.State().Tripped(), true) })
	}
	for _, b := range opened {
		lab.Eventually(t, func() error {
			m := b.Metadata()
			return lab.Equal("having the shared trip", m.Shared && !m.Isolated, true)
		})
	}

	connections, most := map[string]int{}, 0
	for _, match := range podConnection.FindAllStringSubmatch(redis.Do("CLIENT", "LIST"), -1) {
		connections[match[1]]++
		most = max(most, connections[match[1]])
	}
	t.Logf("a pod has at most %d connections", most)
	want(t, "pods with a connection", len(connections), pods)
	want(t, "at most 4 connections", most <= 4, true)
}
