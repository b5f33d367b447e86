package store

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// This file is the Go side of keys.lua. "Key" here is a key of a breaker, not of Redis.

type wireKey struct {
	Name         string `msgpack:"name"`
	IdleTimeout  micros `msgpack:"idle"`
	MinimumNodes int    `msgpack:"nodes"`
}

type wireKeyCursor struct {
	Series int64 `msgpack:"series"`
	Seq    int64 `msgpack:"seq"`
}

type wireKeyPage struct {
	Series int64    `msgpack:"series"`
	Seq    int64    `msgpack:"seq"`
	Lost   bool     `msgpack:"lost"`
	More   bool     `msgpack:"more"`
	Names  []string `msgpack:"names"`
	// States has a wireKeyState for each name, as it is stored.
	States []string `msgpack:"states"`
}

type wireKeyState struct {
	Token string `msgpack:"token"`
	At    micros `msgpack:"at"`
	State string `msgpack:"state"`
}

// wireIsolatedKey is protocol.IsolatedKey. It is part of a snapshot, so its names are short.
type wireIsolatedKey struct {
	Key        string `msgpack:"k"`
	Rule       string `msgpack:"r"`
	Tripped    bool   `msgpack:"x,omitempty"`
	RejectedAt age    `msgpack:"t"`
}

func decodeIsolatedKeys(wire []wireIsolatedKey, at micros) (keys []protocol.IsolatedKey) {
	for _, k := range wire[:min(len(wire), protocol.MaxIsolatedKeys)] {
		keys = append(keys, protocol.IsolatedKey{Key: k.Key, Rule: text.Clean(k.Rule, maxID), Tripped: k.Tripped, RejectedAt: k.RejectedAt.before(at)})
	}
	return keys
}

// decodeKeyPage leaves out the states that it cannot read: one bad key must not hide the rest.
func decodeKeyPage(wire *wireKeyPage, now micros, heard circuit.Instant) protocol.KeyPage {
	page := protocol.KeyPage{Next: protocol.KeyCursor{Series: wire.Series, Seq: wire.Seq}, Lost: wire.Lost, More: wire.More}
	for i := range min(len(wire.Names), len(wire.States)) {
		var record wireKeyState
		if unpack(wire.States[i], &record) != nil {
			continue
		}
		if change, ok := decodeKeyChange(wire.Names[i], record.Token, record.State, (now - record.At).duration(), heard); ok {
			page.Changes = append(page.Changes, change)
		}
	}
	return page
}

func decodeKeyChange(key, token, body string, age time.Duration, heard circuit.Instant) (protocol.KeyChange, bool) {
	stored, err := decodeState(token, body, age, heard)
	return protocol.KeyChange{Key: key, Stored: stored}, err == nil && len(key) <= circuit.MaxKeyLength
}

// keysFor is keys for a request, which may be about a key with a pool and clients of its own.
func (s *Store) keysFor(n Name, r *protocol.Request) []string {
	keys := s.keys(n)
	if r.Key != nil {
		keys[2], keys[3] = s.key(n, "key-pool:"+r.Key.Name), s.key(n, "key-clients:"+r.Key.Name)
	}
	return keys
}
