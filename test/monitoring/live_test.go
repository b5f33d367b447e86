package monitoring

import (
	"cmp"
	"errors"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerprom"
)

func TestPrometheusWatchesAnIncident(t *testing.T) {
	t.Parallel()
	cluster, redis := kubelab.Start(t), lab.StartRedis(t)
	operator := cluster.StartOperator(t, redis.URL(), "--metrics-secure=true")
	workloads := stageIncident(t, cluster, redis)
	job, token := serviceMonitorJob(t, cluster, operator.MetricsAddr)
	s := startPrometheus(t, workloads, job("signalbox", token), job("anonymous", ""), job("unbound", tokenOf(t, cluster, "signalbox")))

	t.Run("OnlyAReaderMayScrape", func(t *testing.T) {
		s.await(t, `up{job="signalbox"} == 1`)
		for job, status := range map[string]string{"anonymous": "401", "unbound": "403"} {
			lab.Eventually(t, func() error {
				message, err := s.scrapeError(t.Context(), job)
				return errors.Join(err, lab.Equal(job+" being refused, in "+message, strings.Contains(message, "status "+status), true))
			})
		}
	})

	t.Run("AlertsFire", func(t *testing.T) {
		for _, labels := range []string{
			`alertname="SignalboxBreakerRedTooLong", namespace="default", name="payments"`,
			`alertname="SignalboxLockForgotten", name="locked", color="Red"`,
			`alertname="SignalboxNodeIsolated", name="search", node="broken"`,
			`alertname="SignalboxWorkloadIsolated", name="mail", workload="default/indexer"`,
			`alertname="SignalboxClockSkewed", node="fast"`,
			`alertname="SignalboxPodsRunningAlone", breaker="default/undeclared"`,
		} {
			s.await(t, `ALERTS{alertstate="firing", `+labels+`}`)
		}
		s.await(t, `count(ALERTS) == 6`)
	})

	t.Run("EveryDashboardQueryReturnsData", func(t *testing.T) { checkDashboard(t, s) })

	t.Run("TheManualListsEveryMetric", func(t *testing.T) {
		names, _, _, err := s.LabelValues(t.Context(), "__name__", []string{`{__name__=~"signalbox_.+"}`}, time.Time{}, time.Time{})
		lab.Must(t, err)
		manual := read(t, "docs", "operations.md")
		for _, name := range names {
			if !strings.Contains(manual, "| `"+string(name)+"` |") {
				t.Errorf("docs/operations.md does not list %s", name)
			}
		}
		for _, name := range regexp.MustCompile(`signalbox_\w+`).FindAllString(manual+read(t, "config", "prometheus", "alerts.yaml"), -1) {
			s.await(t, name)
		}
	})

	t.Run("KubeStateMetricsPathsAreInStatus", func(t *testing.T) { checkStatePaths(t, cluster) })

	t.Run("AlertsFollowTheIncident", func(t *testing.T) {
		cluster.Kubectl(t, "delete", "circuitbreaker", "payments")
		s.await(t, `absent(signalbox_breaker_color{name="payments"}) and on () absent(ALERTS{alertname="SignalboxBreakerRedTooLong"}) and on () signalbox_redis_up`)
		redis.Kill()
		s.await(t, `ALERTS{alertname="SignalboxRedisDown", alertstate="firing"}`)
		operator.Kill()
		s.await(t, `ALERTS{alertname="SignalboxOperatorDown", alertstate="firing"}`)
	})
}

// stageIncident leaves payments Red, locked locked, a node of search and a workload
// of mail isolated, a node skewed, and a pod with no resource. It returns the job that scrapes the pods.
func stageIncident(t *testing.T, cluster *kubelab.Cluster, redis *lab.Redis) string {
	t.Helper()
	for _, name := range []string{"payments", "search", "mail"} {
		cluster.Apply(t, kubelab.Manifest("default", name, "{window: 1h, trip: {consecutiveFailures: 3}, recovery: {coolOff: 1h}}"))
		cluster.Await(t, "default", name, kubelab.HasColor(v1alpha1.ColorGreen))
	}
	cluster.Apply(t, kubelab.Manifest("default", "locked", `{lock: {color: Red}}`))

	var targets []string
	start := func(name, node string, options ...breaker.ClientOption) *lab.Pod {
		p := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: node, Breaker: name, Client: options})
		registry := prometheus.NewRegistry()
		registry.MustRegister(breakerprom.NewCollector(p.Client))
		endpoint := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		t.Cleanup(endpoint.Close)
		targets = append(targets, fmt.Sprintf("%q", endpoint.Listener.Addr()))
		return p
	}
	start("undeclared", "sound")
	payments, sound, broken := start("payments", "sound"), start("search", "sound"), start("search", "broken")
	start("search", "fast", breaker.WithWallClock(func() time.Time { return time.Now().Add(time.Minute) }))
	neighbor, misconfigured := start("mail", "sound"), start("mail", "sound", breaker.WithWorkload("indexer"))
	for name, clients := range map[string]int32{"payments": 1, "search": 3, "mail": 2} {
		cluster.Await(t, "default", name, func(cb *v1alpha1.CircuitBreaker) error {
			return lab.Equal("clients", *cmp.Or(cb.Status.Clients, new(int32)), clients)
		})
	}

	payments.Fail(3)
	lab.Must(t, payments.Rejects())
	sound.Succeed(1)
	lab.Eventually(t, func() error { return lab.Equal("the fleet's successes", broken.Metadata().Successes, 1) })
	broken.Fail(3)
	neighbor.Succeed(1)
	misconfigured.Fail(3)
	return "- {job_name: workloads, static_configs: [{targets: [" + strings.Join(targets, ", ") + "]}]}"
}

func checkDashboard(t *testing.T, s server) {
	type dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
	}
	d := decode[dashboard](t, "config", "grafana", "dashboard.json")
	if len(d.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	all := []string{"$__rate_interval", "1m"}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			all = append(all, "$"+variable.Name, variable.AllValue)
			parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(strings.NewReplacer(all...).Replace(variable.Query))
			s.await(t, fmt.Sprintf(`count by (%s) (%s) unless on (%[1]s) vector(0)`, parts[2], parts[1]))
		}
	}
	chosen := []string{"$__rate_interval", "1m", "$namespace", "default", "$name", "(locked|search|mail)"}
	for _, panel := range d.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			s.await(t, strings.NewReplacer(all...).Replace(target.Expr))
			s.await(t, strings.NewReplacer(chosen...).Replace(target.Expr))
		}
	}
}

// checkStatePaths looks for each of the config's paths in real resources.
func checkStatePaths(t *testing.T, cluster *kubelab.Cluster) {
	type source struct{ Path []string }
	type config struct {
		Spec struct {
			Resources []struct {
				GroupVersionKind struct{ Group, Version, Kind string }
				Metrics          []struct {
					Name string
					Each struct{ Gauge, StateSet, Info source }
				}
			}
		}
	}
	resource := decode[config](t, "config", "kube-state-metrics", "config.yaml").Spec.Resources[0]
	var list unstructured.UnstructuredList
	list.SetAPIVersion(resource.GroupVersionKind.Group + "/" + resource.GroupVersionKind.Version)
	list.SetKind(resource.GroupVersionKind.Kind + "List")
	lab.Must(t, cluster.Client.List(t.Context(), &list))
	lab.Must(t, lab.Equal("there being metrics", len(resource.Metrics) > 0, true))
	for _, metric := range resource.Metrics {
		path := slices.Concat(metric.Each.Gauge.Path, metric.Each.StateSet.Path, metric.Each.Info.Path)
		holdsPath := func(cb unstructured.Unstructured) bool {
			_, found, _ := unstructured.NestedFieldNoCopy(cb.Object, path...)
			return found
		}
		if len(path) == 0 || !slices.ContainsFunc(list.Items, holdsPath) {
			t.Errorf("no resource has anything at %v, for %s", path, metric.Name)
		}
	}
}
