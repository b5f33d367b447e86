package store

import "github.com/signalbox-dev/signalbox/pkg/core/protocol"

// wireCalls is protocol.CallTotals. Where it stands for protocol.IncidentCalls it
// has only Rejected and IncidentFailed.
type wireCalls struct {
	Admitted       int64 `msgpack:"a,omitempty"`
	Failed         int64 `msgpack:"f,omitempty"`
	Rejected       int64 `msgpack:"x,omitempty"`
	IncidentFailed int64 `msgpack:"i,omitempty"`
	KeysRejected   int64 `msgpack:"k,omitempty"`
}

// wireCounted is protocol.Counted.
type wireCounted struct {
	Own    wireCalls `msgpack:"own"`
	Fleet  wireCalls `msgpack:"fleet"`
	Series int64     `msgpack:"series"`
}

func encodeCalls(c protocol.CallTotals) wireCalls {
	return wireCalls{int64(c.Admitted), int64(c.Failed), int64(c.Rejected), int64(c.IncidentFailed), int64(c.KeysRejected)}
}

func encodeIncidentCalls(c protocol.IncidentCalls) wireCalls {
	return wireCalls{Rejected: int64(c.Rejected), IncidentFailed: int64(c.Failed)}
}

func (c *wireCalls) totals() protocol.CallTotals {
	// Lua's numbers are exact up to here.
	total := func(n int64) uint64 { return uint64(min(max(n, 0), 1<<53)) }
	return protocol.CallTotals{
		Admitted: total(c.Admitted), Failed: total(c.Failed), Rejected: total(c.Rejected),
		IncidentFailed: total(c.IncidentFailed), KeysRejected: total(c.KeysRejected),
	}
}

func (t *wireTotals) incidents() protocol.IncidentCalls {
	calls, lost := t.Calls.totals(), t.Lost.totals()
	return protocol.IncidentCalls{Failed: calls.IncidentFailed + lost.IncidentFailed, Rejected: calls.Rejected + lost.Rejected}
}
