package lab

import (
	"context"
	"errors"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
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
	Must(r.t, r.store.Apply(context.Background(), r.Name, store.Config{UID: r.UID, Generation: r.generation, Term: r.Term, Spec: &spec}, &first))
}

// Delete removes the resource.
func (r *Resource) Delete() {
	r.t.Helper()
	Must(r.t, r.store.Delete(context.Background(), r.Name, r.Term))
}

// Roster reads what Redis holds of the breaker.
func (r *Resource) Roster() (store.Roster, error) {
	muted := r.spec.Lock != nil && r.spec.Lock.Color == circuit.Green && r.spec.Lock.Until.IsZero()
	return r.store.Roster(context.Background(), store.Query{Name: r.Name, UID: r.UID, Muted: muted, Span: r.spec.Span()}, time.Time{})
}

// State returns the shared state, or the zero State if Redis has none. Its
// deadlines mean nothing to the caller.
func (r *Resource) State() *circuit.State {
	r.t.Helper()
	var roster store.Roster
	Eventually(r.t, func() (err error) {
		roster, err = r.Roster()
		return err
	})
	if roster.Stored.State == nil {
		return new(circuit.State)
	}
	return roster.Stored.State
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
		roster, err := r.Roster()
		return errors.Join(err, Equal("the number of clients", len(roster.Attached), n))
	})
}

// AwaitCalls waits until the pool holds so many calls.
func (r *Resource) AwaitCalls(successes, failures int64) {
	r.t.Helper()
	Eventually(r.t, func() error {
		roster, err := r.Roster()
		return errors.Join(err, Equal("pooled successes", roster.Pool.Successes, successes), Equal("pooled failures", roster.Pool.Failures, failures))
	})
}
