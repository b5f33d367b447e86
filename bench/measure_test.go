package bench

import (
	"math"
	"slices"
	"testing"
	"time"
)

// atMost reports a figure beside its bar, for ./report to compare.
func atMost(b *testing.B, unit string, value, bar float64) {
	b.ReportMetric(value, unit)
	b.ReportMetric(bar, "bar:"+unit)
}

func quantile[T time.Duration | int64 | float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
