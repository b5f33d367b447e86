package lab

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// OpenStore returns the store at a Redis URL, under the default key prefix.
func OpenStore(t T, url string) *store.Store {
	t.Helper()
	rdb, err := store.Endpoint{URL: url}.Connect()
	Must(t, err)
	t.Cleanup(func() { _ = rdb.Close() })
	s, err := store.New(rdb, "", stopwatch.Start())
	Must(t, err)
	return s
}

// Resource is a breaker's config, written to Redis as the operator would, for
// tests of the library that have no Kubernetes.
type Resource struct {
	Name store.Name
	UID  string
	// Term is that of the operator that makes the next write.
	Term int64

	t          T
	store      *store.Store
	spec       circuit.Spec
	generation int64
}

// Spec returns the spec of a resource that says what a config in code does.
func Spec(config breaker.Config) (spec circuit.Spec) {
	encoded, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(encoded, &spec)
	}
	if err != nil {
		panic(err) // the two have the same fields
	}
	return spec
}

// FiveInARow returns a config with listed rules, which trips on the very call that
// meets one: five failures in a row, or half of twenty calls. A zero coolOff is 5 s,
// doubling to a minute.
func FiveInARow(coolOff time.Duration) breaker.Config {
	config := breaker.Config{
		Trip:     breaker.Trip{ConsecutiveFailures: 5, FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 20}},
		Recovery: breaker.Recovery{CoolOff: coolOff},
	}
	if coolOff == 0 {
		config.Recovery = breaker.Recovery{CoolOff: 5 * time.Second, MaxCoolOff: time.Minute}
	}
	return config
}

// Define writes a new resource called "name" (in namespace default) or
// "namespace/name".
func Define(t T, s *store.Store, name string, spec circuit.Spec) *Resource {
	t.Helper()
	parsed, err := store.ParseName(name, "default")
	Must(t, err)
	r := &Resource{Name: parsed, UID: store.NewID(), Term: 1, t: t, store: s, spec: spec}
	r.Edit(func(*circuit.Spec) {})
	return r
}

// Edit writes the next generation of the config.
func (r *Resource) Edit(change func(*circuit.Spec)) {
	r.t.Helper()
	change(&r.spec)
	spec, err := r.spec.Resolve()
	Must(r.t, err)
	r.generation++
	now := time.Now()
	first := circuit.State{Last: circuit.Transition{Epoch: uint64(now.UnixMilli()), Kind: circuit.Created, Time: now}}
	Must(r.t, r.store.Apply(context.Background(), r.Name, protocol.Config{UID: r.UID, Generation: r.generation, Term: r.Term, Spec: &spec}, &first))
}

// Delete removes the resource.
func (r *Resource) Delete() {
	r.t.Helper()
	Must(r.t, r.store.Delete(context.Background(), r.Name, r.Term))
}

// Fleet reads what Redis holds of the breaker.
func (r *Resource) Fleet() (protocol.Reply, error) {
	return r.store.Do(context.Background(), r.Name, &protocol.Request{Op: protocol.OpReadFleet, Query: protocol.Query{UID: r.UID, Span: r.spec.Span()}})
}

// mirror returns the shared state as the operator would hold it.
func (r *Resource) mirror() (mirror protocol.Mirror, now circuit.Moment) {
	r.t.Helper()
	var fleet protocol.Reply
	Eventually(r.t, func() (err error) {
		fleet, err = r.Fleet()
		return err
	})
	mirror.ApplyReply(fleet.Stored, "")
	mirror.ApplyProbes(&fleet.View, time.Hour)
	return mirror, fleet.Now
}

// Reset does what the operator does for the annotation.
func (r *Resource) Reset() {
	r.t.Helper()
	r.reset(nil)
}

// ResetKey is Reset for one key.
func (r *Resource) ResetKey(key string) {
	r.t.Helper()
	r.reset(&protocol.KeyQuery{Name: key})
}

func (r *Resource) reset(key *protocol.KeyQuery) {
	r.t.Helper()
	Eventually(r.t, func() error {
		query := protocol.Query{UID: r.UID, Key: key}
		read, err := r.store.Do(context.Background(), r.Name, &protocol.Request{Query: query})
		if err != nil {
			return err
		}
		var mirror protocol.Mirror
		mirror.ApplyReply(read.Stored, "")
		green, _ := mirror.State.Reset(store.NewID(), "operator", read.Now)
		query.Token = mirror.Token
		reply, err := r.store.Do(context.Background(), r.Name, &protocol.Request{Op: protocol.OpSwap, ID: store.NewID(), Query: query, Swap: mirror.Transition(green)})
		return errors.Join(err, Equal("the reset being written", reply.Accepted, true))
	})
}

// FailingKeys returns the keys that Redis has as tripped, with their states.
func (r *Resource) FailingKeys() map[string]*circuit.State {
	r.t.Helper()
	var keys protocol.FailingKeys
	Eventually(r.t, func() error {
		for {
			reply, err := r.store.Do(context.Background(), r.Name, &protocol.Request{Query: protocol.Query{UID: r.UID, Keys: keys.Cursor()}})
			if err != nil || !keys.Apply(&reply.View, &r.spec.Config) {
				return err
			}
		}
	})
	return maps.Collect(keys.All())
}

// State returns the shared state, or the zero State if Redis has none. Its
// deadlines mean nothing to the caller.
func (r *Resource) State() *circuit.State {
	r.t.Helper()
	mirror, _ := r.mirror()
	return &mirror.State
}

// Log returns the transitions that Redis has recorded.
func (r *Resource) Log() []store.Logged {
	r.t.Helper()
	log, err := r.store.Log(context.Background(), r.Name)
	Must(r.t, err)
	return log
}

// AwaitClients waits until n clients are attached.
func (r *Resource) AwaitClients(n int) {
	r.t.Helper()
	Eventually(r.t, func() error {
		fleet, err := r.Fleet()
		attached := slices.DeleteFunc(fleet.Snapshots, func(s protocol.Snapshot) bool { return s.Gone })
		return errors.Join(err, Equal("the number of clients", len(attached), n))
	})
}

// AwaitCalls waits until the totals hold so many calls.
func (r *Resource) AwaitCalls(successes, failures int64) {
	r.t.Helper()
	Eventually(r.t, func() error {
		fleet, err := r.Fleet()
		return errors.Join(err, Equal("pooled successes", fleet.Totals.Successes, successes), Equal("pooled failures", fleet.Totals.Failures, failures))
	})
}
