package store

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// MessageKind says what a Message is about.
type MessageKind uint8

// The kinds of Message.
const (
	// Stale means that what the listener knows may be out of date: the config has
	// changed, or messages may have been missed. With a zero Name it is about
	// every breaker.
	Stale MessageKind = iota
	// StateChanged carries the new state to pods, and only the news to the operator.
	StateChanged
	// RollCalled asks pods to report at once.
	RollCalled
	// ClientsChanged tells the operator that a client came, went or has news.
	ClientsChanged
	// KeyChanged and KeyRollCalled are StateChanged and RollCalled for one of a breaker's keys.
	KeyChanged
	KeyRollCalled
)

// Message is a hint from pub/sub. It may be late or never come; every reply
// from Redis carries the state as well.
type Message struct {
	Kind MessageKind
	Name Name
	UID  string
	// At is the time of a roll call, on Redis's clock.
	At     circuit.Instant
	Stored protocol.Stored

	// Key names a key. Series is that of the list that its change is in.
	Key      string
	Series   int64
	RollCall protocol.KeyRollCall
}

// wireMessage is what publish in prelude.lua sends.
type wireMessage struct {
	Kind  string `msgpack:"kind"`
	UID   string `msgpack:"uid"`
	At    micros `msgpack:"at"`
	Token string `msgpack:"token"`
	State string `msgpack:"state"`

	Key      *string `msgpack:"key"`
	Series   int64   `msgpack:"series"`
	Since    micros  `msgpack:"since"`
	Everyone bool    `msgpack:"everyone"`
	Workload string  `msgpack:"workload"`
}

// decodeMessage reads a push. One that it cannot read is Stale: the reply to a
// fresh request will say what is wrong.
func (s *Store) decodeMessage(n Name, payload string) Message {
	var wire wireMessage
	m := Message{Name: n}
	if unpack(payload, &wire) != nil {
		return m
	}
	switch m.UID = wire.UID; {
	case wire.Kind == "clients":
		m.Kind = ClientsChanged
	case wire.Kind == "roll" && wire.Key != nil:
		m.Kind, m.Key = KeyRollCalled, *wire.Key
		m.RollCall = protocol.KeyRollCall{At: wire.At.instant(), Since: wire.Since.instant(), Everyone: wire.Everyone, Workload: wire.Workload}
	case wire.Key != nil:
		if change, ok := decodeKeyChange(*wire.Key, wire.Token, wire.State, 0, s.clock.Now()); ok {
			m.Kind, m.Key, m.Series, m.Stored = KeyChanged, change.Key, wire.Series, change.Stored
		}
	case wire.Kind == "roll":
		m.Kind, m.At = RollCalled, wire.At.instant()
	case wire.Kind == "state" && wire.State == "":
		m.Kind = StateChanged
	case wire.Kind == "state":
		if stored, err := decodeState(wire.Token, wire.State, 0, s.clock.Now()); err == nil {
			m.Kind, m.Stored = StateChanged, stored
		}
	}
	return m
}
