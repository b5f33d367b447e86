package ui

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

const (
	// plotSpan is how far back a plot goes.
	plotSpan = time.Hour
	// maxSamples bounds the memory of a breaker whose status changes all the time.
	maxSamples = 1000
)

// reading is the part of a status that is plotted. Unless Counted is set, status had
// no traffic in it. While the color is Unknown, none of the figures means anything.
type reading struct {
	Color           v1alpha1.Color `json:"color"`
	AdmittedPercent int32          `json:"admittedPercent"`
	Counted         bool           `json:"counted"`
	CallsPerSecond  float64        `json:"callsPerSecond"`
	FailurePercent  float64        `json:"failurePercent"`
}

var unknown = reading{Color: v1alpha1.ColorUnknown}

func readingOf(cb *v1alpha1.CircuitBreaker) reading {
	r := reading{Color: report.Breaker{CircuitBreaker: cb}.Color(), AdmittedPercent: ptr.Deref(cb.Status.AdmittedPercent, 0)}
	if traffic := cb.Status.Traffic; traffic != nil {
		r.Counted, r.CallsPerSecond, r.FailurePercent = true, float64(traffic.CallsPerSecond), float64(traffic.FailurePercent)
	}
	return r
}

// sample is a reading that holds from its time until the next sample's.
type sample struct {
	Time time.Time `json:"time"`
	reading
}

// samples is the changes of one breaker's reading, oldest first. Status has only the
// present, so this is all that there is to plot.
type samples []sample

func (s *samples) add(now time.Time, r reading) {
	if n := len(*s); n > 0 && (*s)[n-1].reading == r {
		return
	}
	*s = append(s.recent(now), sample{now, r})
}

// recent returns a copy without the samples that ended more than plotSpan ago.
func (s samples) recent(now time.Time) samples {
	for len(s) >= maxSamples || len(s) > 1 && now.Sub(s[1].Time) > plotSpan {
		s = s[1:]
	}
	return slices.Clone(s)
}
