package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// format is the version of the JSON documents. A reader takes every earlier one,
	// which lacks only fields, and refuses a later one. Adding a field needs no new format.
	format = 2
	// maxValue and maxConfig are MAX_VALUE and MAX_CONFIG of view.lua. A config has
	// room for all the keys' locks that the CRD admits.
	maxValue, maxConfig = 32768, 4 << 20
	// maxID bounds client ids, rule names and reset ids.
	maxID = 64
)

type specDocument struct {
	Format int `json:"format"`
	circuit.Spec
}

// stateDocument is a State in Redis.
type stateDocument struct {
	Format int `json:"format"`
	circuit.State
	// WaitLeft is State.WaitLeft at the time of writing.
	WaitLeft time.Duration `json:"coolOffLeft,omitempty"`
}

func marshal[T specDocument | stateDocument | circuit.Transition | map[string]json.RawMessage](document T) (string, error) {
	encoded, err := json.Marshal(document)
	return string(encoded), err
}

// unmarshal reads a document whose Format field is at version.
func unmarshal[T specDocument | stateDocument](what, body string, limit int, document *T, version *int) error {
	if len(body) > limit {
		return corrupt(what, fmt.Errorf("it is over %d bytes", limit))
	}
	err := json.Unmarshal([]byte(body), document)
	if err != nil {
		// A later format may have changed a field's type, so read the version alone.
		var header struct{ Format int }
		if json.Unmarshal([]byte(body), &header) == nil {
			*version = header.Format
		}
	}
	switch {
	case *version > format:
		return fmt.Errorf("%w (%s, format %d)", ErrNewerFormat, what, *version)
	case err != nil || *version < 1:
		return corrupt(what, errors.New("it is not a Signalbox document"))
	}
	return nil
}

// encodeSpec quotes the keys, since JSON cannot hold every string.
func encodeSpec(spec circuit.Spec) (string, error) {
	spec.KeyLocks = renameKeys(spec.KeyLocks, text.QuoteKey)
	return marshal(specDocument{format, spec})
}

func renameKeys(locks map[string]*circuit.Lock, rename func(string) string) map[string]*circuit.Lock {
	if len(locks) == 0 {
		return nil
	}
	renamed := make(map[string]*circuit.Lock, len(locks))
	for key, lock := range locks {
		renamed[rename(key)] = lock
	}
	return renamed
}

func decodeSpec(body string) (circuit.Spec, error) {
	var document specDocument
	if err := unmarshal("config", body, maxConfig, &document, &document.Format); err != nil {
		return circuit.Spec{}, err
	}
	spec, err := document.Resolve()
	if err != nil {
		return circuit.Spec{}, corrupt("config", err)
	}
	spec.KeyLocks = renameKeys(spec.KeyLocks, text.UnquoteKey)
	for _, lock := range spec.Locks() {
		lock.Reason = text.Clean(lock.Reason, circuit.MaxReasonBytes)
	}
	return spec, nil
}

// encodeState writes a state. If it was computed from a document with unknown
// fields, each part of that document that has not changed is kept as it was.
func encodeState(state *circuit.State, from string, now circuit.Instant) (string, error) {
	document := stateDocument{format, *state, state.WaitLeft(now)}
	if state.Last.Kind == circuit.Tripped && state.LastTrip == state.Last {
		document.LastTrip = circuit.Transition{} // every pod has to read a trip's push before it rejects
	}
	encoded, err := marshal(document)
	if err != nil || from == "" {
		return encoded, err
	}
	var known stateDocument
	if err := json.Unmarshal([]byte(from), &known); err != nil {
		return "", err
	}
	understood, err := marshal(known)
	if err != nil {
		return "", err
	}
	var merged, before, after map[string]json.RawMessage
	err = errors.Join(json.Unmarshal([]byte(from), &merged), json.Unmarshal([]byte(understood), &before), json.Unmarshal([]byte(encoded), &after))
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(merged, func(name string, _ json.RawMessage) bool { return before[name] != nil && after[name] == nil })
	for name, value := range after {
		if !bytes.Equal(value, before[name]) {
			merged[name] = value
		}
	}
	return marshal(merged)
}

// decodeState reads a state that was written age ago by Redis's clock, and was
// heard at the given instant.
func decodeState(token, body string, age time.Duration, heard circuit.Instant) (protocol.Stored, error) {
	stored := protocol.Stored{Token: token}
	var document stateDocument
	strict := json.NewDecoder(strings.NewReader(body))
	strict.DisallowUnknownFields()
	if len(body) > maxValue || strict.Decode(&document) != nil || document.Format != format {
		document = stateDocument{}
		if err := unmarshal("state", body, maxValue, &document, &document.Format); err != nil {
			return stored, err
		}
		if document.Format == format {
			stored.Unknown = body
		}
	}
	if err := checkState(&document); err != nil {
		return protocol.Stored{Token: token}, corrupt("state", err)
	}
	state := &document.State
	if state.Last.Kind == circuit.Tripped && state.LastTrip == (circuit.Transition{}) {
		state.LastTrip = state.Last
	}
	state.SetWaitLeft(document.WaitLeft, age, heard)
	cleanTransition(&state.Last)
	cleanTransition(&state.LastTrip)
	state.FailedNode, state.ResetID = text.Clean(state.FailedNode, circuit.MaxNodeName), text.Clean(state.ResetID, maxID)
	stored.State = state
	return stored, nil
}

func checkState(d *stateDocument) error {
	const maxCounter = 1 << 53
	wait := func(d time.Duration) bool { return d >= 0 && d <= circuit.MaxDuration }
	valid := wait(d.WaitLeft) && wait(d.Last.CoolOff) && wait(d.Last.RampUp) && d.Trips >= 0 && d.Trips < maxCounter &&
		d.Version < maxCounter && d.Last.Epoch < maxCounter && d.FailedRecoveries >= 0 && d.OutageAge >= 0 && d.OutageAge < 1<<62 && d.Control.Valid()
	for _, t := range []time.Time{d.Last.Time, d.LastTrip.Time, d.RecoveryStartedAt, d.RecoveredAt} {
		valid = valid && plausible(t)
	}
	if !valid {
		return errors.New("a value is out of range")
	}
	return nil
}

// plausible reports whether t, even a cool-off later, can be written in a status.
func plausible(t time.Time) bool { return t.IsZero() || t.Year() >= 1970 && t.Year() < 9999 }

func decodeTransition(body string) circuit.Transition {
	var t circuit.Transition
	if len(body) > maxValue || json.Unmarshal([]byte(body), &t) != nil || !plausible(t.Time) {
		return circuit.Transition{}
	}
	cleanTransition(&t)
	return t
}

func cleanTransition(t *circuit.Transition) {
	t.Kind, t.Author = circuit.Kind(text.Clean(string(t.Kind), maxID)), text.Clean(t.Author, maxID)
	t.Cause.Rule = text.Clean(t.Cause.Rule, maxID)
	t.Cause.LastFailure = text.Clean(t.Cause.LastFailure, circuit.MaxText)
}
