// Package breakerprom exports a breaker.Client's counts as Prometheus metrics.
// It imports only breaker and the Prometheus client.
package breakerprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var (
	calls = prometheus.NewDesc("signalbox_client_calls_total",
		"Calls that the breaker let through in this process, by how they ended.",
		[]string{"breaker", "outcome"}, nil)
	rejections = prometheus.NewDesc("signalbox_client_rejections_total",
		"Calls that the breaker rejected in this process. Those not enforced ran anyway, in Observe mode.",
		[]string{"breaker", "enforced"}, nil)
	color = prometheus.NewDesc("signalbox_client_color",
		"1 for the color that calls meet in this process, and 0 for the other two.",
		[]string{"breaker", "color"}, nil)
	admitted = prometheus.NewDesc("signalbox_client_admitted_percent",
		"The share of this process's calls that the breaker lets through, probes aside.",
		[]string{"breaker"}, nil)
	alone = prometheus.NewDesc("signalbox_client_alone",
		"1 while the breaker runs on this process's calls only, and 0 while it is shared through Redis.",
		[]string{"breaker"}, nil)
)

// NewCollector returns a collector of every breaker that client has open at the
// time of a scrape, labelled "namespace/name". It reads Breaker.Stats, so it adds
// nothing to a call and a scrape never waits for Redis.
//
// To register those of two clients, tell them apart with
// prometheus.WrapRegistererWith.
func NewCollector(client *breaker.Client) prometheus.Collector { return collector{client} }

type collector struct{ client *breaker.Client }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{calls, rejections, color, admitted, alone} {
		descs <- desc
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	for _, b := range c.client.Breakers() {
		name, stats := b.Name(), b.Stats()
		metrics <- counter(calls, stats.Successes, name, "success")
		metrics <- counter(calls, stats.Failures, name, "failure")
		metrics <- counter(calls, stats.Ignored, name, "ignored")
		metrics <- counter(rejections, stats.Rejected, name, "true")
		metrics <- counter(rejections, stats.WouldReject, name, "false")
		for _, each := range []breaker.Color{breaker.Green, breaker.Yellow, breaker.Red} {
			metrics <- flag(color, stats.Color == each, name, each.String())
		}
		metrics <- prometheus.MustNewConstMetric(admitted, prometheus.GaugeValue, float64(b.AdmittedPercent()), name)
		metrics <- flag(alone, !stats.Shared, name)
	}
}

func counter(desc *prometheus.Desc, n uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	var value float64
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
