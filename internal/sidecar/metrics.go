package sidecar

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerprom"
)

// metrics is the library's, the process's, and a few of the proxy's own.
type metrics struct {
	registry *prometheus.Registry
	errors   *prometheus.CounterVec
}

func newMetrics(client *breaker.Client, out *permits) *metrics {
	m := &metrics{prometheus.NewRegistry(), prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "signalbox_proxy_errors_total", Help: "Requests that the proxy answered with an error of its own, rejections aside.",
	}, []string{"code"})}
	m.registry.MustRegister(
		m.errors, breakerprom.NewCollector(client), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "signalbox_proxy_permits", Help: "Permits that are out.",
		}, func() float64 { return float64(out.count()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "signalbox_proxy_permits_expired_total", Help: "Permits whose outcome was not reported in time.",
		}, func() float64 { return float64(out.expired.Load()) }),
	)
	return m
}

// monitoring serves /healthz and /metrics. Health does not depend on Redis or on any
// upstream, since the proxy goes on serving without them.
func (s *sidecar) monitoring(prefix string) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+prefix+"/healthz", func(w http.ResponseWriter, r *http.Request) {
		if s.stopping.Load() {
			s.metrics.refuse(w, r, stopping.because("the proxy is shutting down"))
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	// A compressor would be a megabyte, for a page of a few kilobytes.
	mux.Handle("GET "+prefix+"/metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{DisableCompression: true}))
	return mux
}
