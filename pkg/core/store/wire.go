package store

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Whatever the scripts read or write is MessagePack with named fields. A reader
// skips the fields that it does not know, and the scripts keep them.

// micros is a time on Redis's clock, or a duration.
type micros int64

// maxMicros keeps arithmetic on what Redis returns from overflowing.
const maxMicros = math.MaxInt64 / 2000

func floorMicros[T circuit.Instant | time.Duration](t T) micros { return micros(t / 1000) }
func ceilMicros[T circuit.Instant | time.Duration](t T) micros  { return micros((t + 999) / 1000) }

func (m micros) duration() time.Duration {
	return time.Duration(min(max(m, -maxMicros), maxMicros)) * 1000
}
func (m micros) instant() circuit.Instant { return circuit.Instant(m.duration()) }

// count bounds a number of calls that was read from Redis.
func count(n int64) int64 { return min(max(n, 0), 1<<46) }

func pack(request *wireRequest) ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.UseCompactInts(true)
	encoder.UseCompactFloats(true)
	encoder.SetCustomStructTag("json") // for circuit.Traffic
	err := encoder.Encode(request)
	return out.Bytes(), err
}

func unpack[T wireReply | wireTotals | wireSnapshot | wireMessage | wireKeyState](packed string, into *T) error {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(strings.NewReader(packed))
	decoder.SetCustomStructTag("json")
	return decoder.Decode(into)
}

type wireRequest struct {
	UID      string         `msgpack:"uid"`
	Revision string         `msgpack:"revision"`
	Token    string         `msgpack:"token"`
	Green    bool           `msgpack:"green"`
	Span     micros         `msgpack:"span"`
	Expired  []uint64       `msgpack:"expired,omitempty"`
	Client   string         `msgpack:"client"`
	Epoch    uint64         `msgpack:"epoch"`
	ID       string         `msgpack:"id,omitempty"`
	RollCall micros         `msgpack:"rollCall,omitempty"`
	Key      *wireKey       `msgpack:"key,omitempty"`
	Keys     *wireKeyCursor `msgpack:"keys,omitempty"`
	Report   *wireReport    `msgpack:"report,omitempty"`
	Swap     *wireSwap      `msgpack:"swap,omitempty"`
	Recorded *wireCalls     `msgpack:"recorded,omitempty"`
}

type wireReport struct {
	Snapshot   wireSnapshot     `msgpack:"snapshot"`
	Counted    *wireCounted     `msgpack:"counted,omitempty"`
	Early      bool             `msgpack:"early,omitempty"`
	Notify     bool             `msgpack:"notify,omitempty"`
	Bad        bool             `msgpack:"bad,omitempty"`
	Failures   int64            `msgpack:"failures,omitempty"`
	Failure    *wireFailure     `msgpack:"failure,omitempty"`
	Traffic    *circuit.Traffic `msgpack:"traffic,omitempty"`
	Probes     *wireProbes      `msgpack:"probes,omitempty"`
	KeySuccess micros           `msgpack:"keySuccess,omitempty"`
}

type wireFailure struct {
	At         micros `msgpack:"at"`
	Class      string `msgpack:"class"`
	RetryAfter micros `msgpack:"retryAfter,omitempty"`
}

type wireProbes struct {
	Hold   []uint64 `msgpack:"hold,omitempty"`
	Want   []uint64 `msgpack:"want,omitempty"`
	Slots  int      `msgpack:"slots"`
	Unused bool     `msgpack:"unused,omitempty"`
}

type wireSwap struct {
	State  string `msgpack:"state"`
	Epoch  uint64 `msgpack:"epoch"`
	Log    string `msgpack:"log,omitempty"`
	Push   bool   `msgpack:"push,omitempty"`
	Notify bool   `msgpack:"notify,omitempty"`
	Term   int64  `msgpack:"term,omitempty"`
	// Reset is whether a person is resetting the breaker, and so its keys. The rest are a key's.
	Reset     bool   `msgpack:"reset,omitempty"`
	Tripped   bool   `msgpack:"tripped,omitempty"`
	TrippedAt micros `msgpack:"trippedAt,omitempty"`
	Unlisted  bool   `msgpack:"unlisted,omitempty"`
	Keep      micros `msgpack:"keep,omitempty"`
}

type wireReply struct {
	Accepted bool   `msgpack:"accepted"`
	Now      micros `msgpack:"now"`
	Config   *struct {
		UID        string `msgpack:"uid"`
		Generation int64  `msgpack:"generation"`
		Term       int64  `msgpack:"term"`
		Serial     int64  `msgpack:"serial"`
		Revision   string `msgpack:"revision"`
		ReadOnly   bool   `msgpack:"readOnly"`
		Body       string `msgpack:"body"`
	} `msgpack:"config"`
	Token   string `msgpack:"token"`
	State   string `msgpack:"state"`
	StateAt micros `msgpack:"stateAt"`
	// Totals is a wireTotals, and Present and Gone are wireSnapshots, as they are stored.
	Totals      string      `msgpack:"totals"`
	Present     []string    `msgpack:"present"`
	Gone        []string    `msgpack:"gone"`
	Pods        int64       `msgpack:"pods"`
	RollWait    micros      `msgpack:"rollWait"`
	RollCall    micros      `msgpack:"rollCall"`
	Awaited     int64       `msgpack:"awaited"`
	Unlisted    bool        `msgpack:"unlisted"`
	KeyWasReset bool        `msgpack:"keyWasReset"`
	Keys        wireKeyPage `msgpack:"keys"`
}

// wireTotals is the part of the stored totals that Go reads.
type wireTotals struct {
	Series int64 `msgpack:"series"`
	// Tally grows with each transition and Green lock. Sums covers the snapshots that carry it.
	Tally   int64           `msgpack:"tally"`
	Sums    wireCounts      `msgpack:"sums"`
	Traffic circuit.Traffic `msgpack:"traffic"`
	// Calls is of this series, and Lost the incidents' calls from before it.
	Calls wireCalls `msgpack:"calls"`
	Lost  wireCalls `msgpack:"lost"`
	// Mixed is the last round in which two nodes reported.
	Round int64  `msgpack:"round"`
	Mixed *int64 `msgpack:"mixed"`

	Success    micros      `msgpack:"success"`
	KeySuccess micros      `msgpack:"keySuccess"`
	Dropped    micros      `msgpack:"dropped"`
	Failure    wireFailure `msgpack:"failure"`
	Failures   []struct {
		At micros `msgpack:"at"`
		N  int64  `msgpack:"n"`
	} `msgpack:"failures"`
	// Bad is the time of the last bad news, and Judged that of the last roll call to be closed.
	Bad      micros `msgpack:"bad"`
	Judged   micros `msgpack:"judged"`
	RollOpen bool   `msgpack:"rollOpen"`

	Leases []struct {
		ID uint64 `msgpack:"id"`
		At micros `msgpack:"at"`
	} `msgpack:"leases"`
	Probes wireResults `msgpack:"probes"`
	Unused bool        `msgpack:"unused"`
}
