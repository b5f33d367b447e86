package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// format is the version of the JSON documents. A reader refuses a later one.
	format = 1
	// maxValue is MAX_VALUE of prelude.lua.
	maxValue = 32768
	// maxID bounds client ids, rule names and reset ids.
	maxID = 64
)

type specDocument struct {
	Format int `json:"format"`
	circuit.Spec
}

// stateDocument is a State in Redis. Its deadlines are the time left when it
// was written, so the writer's wall clock plays no part in them.
type stateDocument struct {
	Format int `json:"format"`
	circuit.State
	CoolOffLeft time.Duration   `json:"coolOffLeft,omitempty"`
	Leases      []leaseDocument `json:"leases,omitempty"`
}

type leaseDocument struct {
	ID     uint64        `json:"id"`
	Holder string        `json:"holder"`
	Left   time.Duration `json:"left"`
}

func marshal[T specDocument | stateDocument | circuit.Transition](document T) (string, error) {
	encoded, err := json.Marshal(document)
	return string(encoded), err
}

// unmarshal reads a document whose Format field is at version.
func unmarshal[T specDocument | stateDocument](what, body string, document *T, version *int) error {
	if len(body) > maxValue {
		return corrupt(what, fmt.Errorf("it is over %d bytes", maxValue))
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
	case err != nil || *version != format:
		return corrupt(what, errors.New("it is not a Signalbox document"))
	}
	return nil
}

func decodeSpec(body string) (circuit.Spec, error) {
	var document specDocument
	if err := unmarshal("config", body, &document, &document.Format); err != nil {
		return circuit.Spec{}, err
	}
	spec, err := document.Resolve()
	if err != nil {
		return circuit.Spec{}, corrupt("config", err)
	}
	if spec.Lock != nil {
		spec.Lock.Reason = text.Clean(spec.Lock.Reason, circuit.MaxReasonBytes)
	}
	return spec, nil
}

func encodeState(state *circuit.State, now circuit.Instant) (string, error) {
	document := stateDocument{Format: format, State: *state}
	if state.Tripped() {
		document.CoolOffLeft = max(0, state.RetryAt.Sub(now))
	}
	for _, lease := range state.Leases {
		document.Leases = append(document.Leases, leaseDocument{lease.ID, lease.Holder, max(0, lease.Until.Sub(now))})
	}
	return marshal(document)
}

// decodeState puts a stored state on the local stopwatch. By Redis's clock it
// was written age ago, and it was heard at the instant heard. That clock may
// have stepped in between, so no wait comes out longer than it was written.
func decodeState(body string, age time.Duration, heard circuit.Instant) (circuit.State, error) {
	var document stateDocument
	if err := unmarshal("state", body, &document, &document.Format); err != nil {
		return circuit.State{}, err
	}
	state := document.State
	if err := checkState(&document); err != nil {
		return circuit.State{}, corrupt("state", err)
	}
	age = max(0, age)
	state.RetryAt = heard.Add(max(-circuit.MaxDuration, min(document.CoolOffLeft, state.Last.CoolOff)-age))
	for _, lease := range document.Leases {
		left := lease.Left - age
		if left <= 0 {
			// Whoever saw this lease run out would have dropped it. More likely the
			// clock has stepped forward, and the probe is still running.
			left = lease.Left
		}
		state.Leases = append(state.Leases, circuit.Lease{ID: lease.ID, Holder: text.Clean(lease.Holder, maxID), Until: heard.Add(left)})
	}
	cleanTransition(&state.Last)
	cleanTransition(&state.LastTrip)
	state.FailedNode, state.ResetID = text.Clean(state.FailedNode, circuit.MaxNodeName), text.Clean(state.ResetID, maxID)
	return state, nil
}

func checkState(d *stateDocument) error {
	const maxCounter = 1 << 53
	wait := func(d time.Duration) bool { return d >= 0 && d <= circuit.MaxDuration }
	probes := func(n int) bool { return n >= 0 && n <= 2*circuit.MaxProbeResults }
	valid := wait(d.CoolOffLeft) && wait(d.Last.CoolOff) && probes(d.ProbeSuccesses) && probes(d.ProbeFailures) &&
		d.Trips >= 0 && d.Trips < maxCounter && d.Version < maxCounter && d.Setbacks >= 0 &&
		len(d.Leases) <= circuit.MaxConcurrentProbes && len(d.Counted) <= circuit.MaxCounted
	for _, lease := range d.Leases {
		valid = valid && wait(lease.Left)
	}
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
