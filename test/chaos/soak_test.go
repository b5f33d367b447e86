//go:build soak

package chaos_test

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

var soak = flag.Duration("soak", 10*time.Minute, "how long TestSoak runs")

// TestSoak restarts no pod and no operator, since that would hide a leak.
func TestSoak(t *testing.T) {
	runtime.MemProfileRate = 1
	w := newWorld(t, nil)
	operators := w.operators
	series := make(map[string][]float64)
	faults := 0
	for began, n := time.Now(), 1; n <= 10; n++ {
		for time.Since(began) < *soak*time.Duration(n)/10 {
			faults += w.strike(linkFaults, redisFaults)
		}
		w.awaitAgreement()
		heap, buffers := libraryHeap()
		for name, value := range map[string]float64{
			"bytes of the pods' heap":   heap,
			"bytes of their buffers":    buffers,
			"goroutines of the pods":    libraryGoroutines(),
			"bytes of Redis's keys":     float64(w.redis.Bytes("signalbox")),
			"bytes that operators hold": w.operatorGauge("process_resident_memory_bytes"),
			"goroutines of operators":   w.operatorGauge("go_goroutines"),
		} {
			series[name] = append(series[name], value)
		}
	}
	lab.Must(t, lab.Equal("the operators", w.operators, operators))
	w.checkWaits()
	t.Log(faults, "faults")
	for name, values := range series {
		t.Logf("%s: %.0f", name, values)
		// Connections come and go with the faults, so floors are compared with peaks.
		if slices.Min(values[7:]) > 1.1*slices.Max(values[1:4]) {
			t.Errorf("the %s grew", name)
		}
	}
}

func inLibrary(stack []uintptr) bool {
	return passesThrough(stack, "signalbox/pkg/", "signalbox/pkg/core/store", "go-redis")
}

func passesThrough(stack []uintptr, packages ...string) bool {
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if slices.ContainsFunc(packages, func(name string) bool { return strings.Contains(frame.Function, name) }) {
			return true
		}
	}
	return false
}

// libraryHeap leaves out what the test's own proxies and clients hold. Connections'
// buffers are weighed apart, since their coming and going would hide a small leak.
func libraryHeap() (bytes, buffers float64) {
	runtime.GC()
	runtime.GC()
	n, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, 2*n)
	n, _ = runtime.MemProfile(records, false)
	for i := range records[:n] {
		switch stack, size := records[i].Stack(), float64(records[i].InUseBytes()); {
		case !inLibrary(stack):
		case passesThrough(stack, "bufio."):
			buffers += size
		default:
			bytes += size
		}
	}
	return bytes, buffers
}

func libraryGoroutines() (count float64) {
	records := make([]runtime.StackRecord, 2*runtime.NumGoroutine())
	n, _ := runtime.GoroutineProfile(records)
	for i := range records[:n] {
		if inLibrary(records[i].Stack()) {
			count++
		}
	}
	return count
}

func (w *world) operatorGauge(name string) (sum float64) {
	for _, operator := range w.operators {
		var value float64
		_, rest, _ := strings.Cut(operator.Metrics(w.t), "\n"+name+" ")
		_, err := fmt.Sscan(rest, &value)
		lab.Must(w.t, err)
		sum += value
	}
	return sum
}
