package store

import (
	"strconv"
	"strings"
	"time"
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
)

// Message is a hint from pub/sub. It may be late or never come; every reply
// from Redis carries the state as well.
type Message struct {
	Kind MessageKind
	Name Name
	UID  string
	// At is when it was sent, by Redis's clock.
	At     time.Time
	Stored Stored
}

// decodeMessage reads what publish in prelude.lua sends. A message that it
// cannot read is Stale: the reply to a fresh request will say what is wrong.
func (s *Store) decodeMessage(n Name, payload string) Message {
	fields := strings.SplitN(payload, " ", 5)
	m := Message{Name: n}
	if len(fields) >= 3 {
		micros, err := strconv.ParseInt(fields[2], 10, 64)
		if err != nil {
			return m
		}
		m.UID, m.At = fields[1], time.UnixMicro(micros).UTC()
	}
	switch {
	case payload == "state":
		m.Kind = StateChanged
	case payload == "clients":
		m.Kind = ClientsChanged
	case fields[0] == "roll" && len(fields) == 3:
		m.Kind = RollCalled
	case fields[0] == "state" && len(fields) == 5:
		if stored, err := decodeStored(fields[3], "", fields[4], 0, s.watch.Now()); err == nil {
			m.Kind, m.Stored = StateChanged, stored
		}
	}
	return m
}
