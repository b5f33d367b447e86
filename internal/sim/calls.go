package sim

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// countCalls is the part of report.lua that keeps running totals of calls. last is
// those of the pod's snapshot, if Redis has one.
func (s *script) countCalls(last protocol.CallTotals, known bool) {
	t, pod, counted := s.t, s.request.Report.CallTotals, &s.request.Report.Counted
	if t.hasGoneBack(counted, last, known) {
		t.lost = t.incidents()
		t.series, t.calls, t.traffic = max(int64(s.now/1000), counted.Series+1), protocol.CallTotals{}, circuit.Traffic{}
	}
	if counted.Series < t.series {
		t.noteLost(counted.Fleet)
	}
	own := counted.Own
	t.calls.Admitted += beyond(pod.Admitted, max(last.Admitted, own.Admitted))
	t.calls.Failed += beyond(pod.Failed, max(last.Failed, own.Failed))
	t.calls.Rejected += beyond(pod.Rejected, max(last.Rejected, own.Rejected))
	t.calls.KeysRejected += beyond(pod.KeysRejected, max(last.KeysRejected, own.KeysRejected))
	t.calls.IncidentFailed += beyond(pod.IncidentFailed, max(last.IncidentFailed, own.IncidentFailed))
}

func (t *totals) hasGoneBack(counted *protocol.Counted, last protocol.CallTotals, known bool) bool {
	if counted.Series != t.series {
		return counted.Series > t.series
	}
	own, fleet := counted.Own, t.incidents()
	oldSnapshot := own.Admitted > last.Admitted || own.Failed > last.Failed || own.Rejected > last.Rejected ||
		own.KeysRejected > last.KeysRejected || own.IncidentFailed > last.IncidentFailed
	return known && oldSnapshot || counted.Fleet.Failed > fleet.Failed || counted.Fleet.Rejected > fleet.Rejected
}

func (t *totals) incidents() protocol.IncidentCalls {
	return protocol.IncidentCalls{Failed: t.calls.IncidentFailed + t.lost.Failed, Rejected: t.calls.Rejected + t.lost.Rejected}
}

func (t *totals) noteLost(lost protocol.IncidentCalls) {
	t.lost = protocol.IncidentCalls{Failed: max(t.lost.Failed, lost.Failed), Rejected: max(t.lost.Rejected, lost.Rejected)}
}

func beyond(n, counted uint64) uint64 { return n - min(n, counted) }
