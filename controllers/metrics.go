package controllers

import (
	"maps"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// nodeMemory is how long a node's series outlives the last sight of it.
const nodeMemory = 3 * busyPoll

func breakerDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("signalbox_breaker_"+name, help, append([]string{"namespace", "name"}, labels...), nil)
}

var (
	colorDesc        = breakerDesc("color", "1 for the breaker's color, and 0 for the others.", "color")
	readyDesc        = breakerDesc("ready", "1 if this generation's config was written to Redis.")
	trippedDesc      = breakerDesc("tripped", "1 while the state beneath any lock lets only probes run.")
	admittedDesc     = breakerDesc("admitted_ratio", "The share of the fleet's calls that the color lets through, from 0 to 1.")
	sheddingDesc     = breakerDesc("shedding", "1 while the breaker sheds a share of calls, under overload or a quota.")
	totalCallsDesc   = breakerDesc("calls_total", "The fleet's calls. In Observe mode, rejected is those that would have been.", "verdict")
	failedCallsDesc  = breakerDesc("failed_calls_total", "The fleet's calls that ran and failed.")
	tripsDesc        = breakerDesc("trips_total", "Changes from Green to Red.")
	lastTripDesc     = breakerDesc("last_trip_timestamp_seconds", "When the breaker last tripped, and by which rule.", "rule")
	lockedDesc       = breakerDesc("locked", "1 while a lock is in force, with its color and whether it has an end.", "color", "expires")
	callsDesc        = breakerDesc("window_calls", "The fleet's calls in the window. A slow call is also a success or a failure.", "outcome")
	clientsDesc      = breakerDesc("clients", "Attached processes.")
	failingKeysDesc  = breakerDesc("failing_keys", "Keys whose calls are rejected, as in status.failingKeysTotal.")
	lockedKeysDesc   = breakerDesc("locked_keys", "Keys with a lock of their own in force.")
	isolatedDesc     = breakerDesc("node_isolated", "1 for each node that status lists as isolated.", "node")
	workloadDesc     = breakerDesc("workload_isolated", "1 for each workload that status lists as isolated.", "workload")
	isolatedPodsDesc = breakerDesc("isolated_clients", "Attached processes that are Red by themselves, if any, with the reason of the condition NodesIsolated.", "reason")
	skewedDesc       = breakerDesc("node_clock_skewed", "1 for each node that status lists as skewed.", "node")

	offsetDesc = prometheus.NewDesc("signalbox_node_clock_offset_seconds", "How far a node's clock is ahead of Redis's.", []string{"node"}, nil)
	errorDesc  = prometheus.NewDesc("signalbox_node_clock_uncertainty_seconds", "The error bound of that offset.", []string{"node"}, nil)
	redisDesc  = prometheus.NewDesc("signalbox_redis_up", "1 if the leader can write to Redis.", nil, nil)
)

// collector makes series at scrape time from the last reconcile of each
// resource, so that they go when it does. A standby has none.
type collector struct {
	session *session
	clock   *stopwatch.Clock

	mu       sync.Mutex
	breakers map[types.NamespacedName]*reading
	clocks   map[string]nodeClock
}

// reading is one breaker's metrics. It is replaced, never changed.
type reading struct {
	status                  v1alpha1.CircuitBreakerStatus // without the lists that have no series
	ready, shedding         bool
	calls                   circuit.Counts
	share                   float64
	totals                  protocol.CallTotals
	isolatedPods            int
	isolationReason         string
	failingKeys, lockedKeys int
}

type nodeClock struct {
	offset skew.Offset
	seenAt circuit.Instant
}

func newCollector(s *session, clock *stopwatch.Clock) *collector {
	return &collector{session: s, clock: clock, breakers: make(map[types.NamespacedName]*reading), clocks: make(map[string]nodeClock)}
}

func (c *collector) update(cb *v1alpha1.CircuitBreaker, seen *observation) {
	status := cb.Status
	status.Conditions, status.Incidents, status.Workloads, status.FailingKeys = nil, nil, nil, nil
	r := &reading{
		status: *status.DeepCopy(), calls: seen.totals.Counts, totals: seen.totals.Calls, isolationReason: seen.fleet.blame.reason,
		failingKeys: seen.keys.failing, lockedKeys: seen.keys.locked,
		ready:    meta.IsStatusConditionTrue(cb.Status.Conditions, v1alpha1.ConditionReady),
		shedding: meta.IsStatusConditionTrue(cb.Status.Conditions, v1alpha1.ConditionShedding),
	}
	for _, p := range seen.fleet.pods {
		if p.isolated {
			r.isolatedPods++
		}
	}
	if seen.problem == nil {
		r.share = seen.share()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.breakers[client.ObjectKeyFromObject(cb)] = r
	for node, clock := range seen.fleet.clocks {
		if _, known := c.clocks[node]; !known {
			c.forgetOldNodes()
		}
		c.clocks[node] = nodeClock{clock.Offset, seen.now.Mono}
	}
}

func (c *collector) forget(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.breakers, key)
}

func (c *collector) forgetOldNodes() {
	now := c.clock.Now()
	for node, clock := range c.clocks {
		if now.Sub(clock.seenAt) > nodeMemory {
			delete(c.clocks, node)
		}
	}
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		colorDesc, readyDesc, trippedDesc, tripsDesc, lastTripDesc, lockedDesc, callsDesc, clientsDesc, failingKeysDesc, lockedKeysDesc,
		admittedDesc, sheddingDesc, totalCallsDesc, failedCallsDesc, isolatedDesc, workloadDesc, isolatedPodsDesc, skewedDesc, offsetDesc, errorDesc, redisDesc,
	} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	if up, known := c.session.redisUp(); known {
		out <- prometheus.MustNewConstMetric(redisDesc, prometheus.GaugeValue, one(up))
	}
	// Copies, so that a slow scrape holds up no reconcile.
	c.mu.Lock()
	c.forgetOldNodes()
	breakers, clocks := maps.Clone(c.breakers), maps.Clone(c.clocks)
	c.mu.Unlock()
	for key, r := range breakers {
		r.collect(key, out)
	}
	for node, clock := range clocks {
		out <- prometheus.MustNewConstMetric(offsetDesc, prometheus.GaugeValue, clock.offset.Value.Seconds(), node)
		out <- prometheus.MustNewConstMetric(errorDesc, prometheus.GaugeValue, clock.offset.Uncertainty.Seconds(), node)
	}
}

func (r *reading) collect(key types.NamespacedName, out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{key.Namespace, key.Name}, labels...)...)
	}
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), append([]string{key.Namespace, key.Name}, labels...)...)
	}
	s := &r.status
	for _, color := range []v1alpha1.Color{v1alpha1.ColorGreen, v1alpha1.ColorYellow, v1alpha1.ColorRed, v1alpha1.ColorUnknown} {
		gauge(colorDesc, one(s.Color == color), string(color))
	}
	gauge(readyDesc, one(r.ready))
	counter(tripsDesc, uint64(s.Trips))
	if s.LastTrip != nil {
		gauge(lastTripDesc, float64(s.LastTrip.Time.Unix()), s.LastTrip.Rule)
	}
	if s.Lock != nil {
		gauge(lockedDesc, 1, string(s.Lock.Color), strconv.FormatBool(s.Lock.Until != ""))
	}
	if s.Clients == nil {
		return // the rest is not known
	}
	gauge(trippedDesc, one(s.RecoveryScheduledAfter != nil))
	gauge(admittedDesc, r.share)
	gauge(sheddingDesc, one(r.shedding))
	counter(totalCallsDesc, r.totals.Admitted, "admitted")
	counter(totalCallsDesc, r.totals.AllRejected(), "rejected")
	counter(failedCallsDesc, r.totals.Failed)
	gauge(clientsDesc, float64(*s.Clients))
	gauge(failingKeysDesc, float64(r.failingKeys))
	gauge(lockedKeysDesc, float64(r.lockedKeys))
	gauge(callsDesc, float64(r.calls.Successes), "success")
	gauge(callsDesc, float64(r.calls.Failures), "failure")
	gauge(callsDesc, float64(r.calls.SlowCalls), "slow")
	for _, node := range s.IsolatedNodes {
		gauge(isolatedDesc, 1, node)
	}
	for _, workload := range s.IsolatedWorkloads {
		gauge(workloadDesc, 1, workload)
	}
	if r.isolatedPods > 0 {
		gauge(isolatedPodsDesc, float64(r.isolatedPods), r.isolationReason)
	}
	for _, node := range s.SkewedNodes {
		gauge(skewedDesc, 1, node.Name)
	}
}

func one(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
