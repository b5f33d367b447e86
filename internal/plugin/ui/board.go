package ui

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

// Source says where the breakers come from, so that nobody locks the wrong cluster's.
type Source struct {
	Context string `json:"context"`
	Server  string `json:"server"`
	// Scope is words such as "all namespaces".
	Scope string `json:"scope"`
}

// Board is the breakers as the API server last sent them. It is safe for concurrent use.
type Board struct {
	source Source
	// now is the API server's time.
	now func() time.Time

	mu      sync.Mutex
	entries map[string]*entry
	leases  []coordinationv1.Lease
	lost    *loss
	loaded  bool
}

type entry struct {
	// resource is replaced and never modified, so it may be read outside the lock.
	resource *v1alpha1.CircuitBreaker
	samples  samples
}

// loss says why, and since when, the board has not been kept up to date.
type loss struct {
	Error string    `json:"error"`
	Since time.Time `json:"since"`
}

// NewBoard returns a board with no breakers.
func NewBoard(source Source, now func() time.Time) *Board {
	return &Board{source: source, now: now, entries: make(map[string]*entry)}
}

// Put adds a breaker, or a new version of one.
func (b *Board) Put(cb *v1alpha1.CircuitBreaker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	breaker := report.Breaker{CircuitBreaker: cb}
	e, since := b.entries[breaker.Key()], b.now()
	if e == nil || e.resource.UID != cb.UID {
		e, since = new(entry), breaker.StatusWritten() // so a plot begins before the plugin did
		b.entries[breaker.Key()] = e
	}
	e.resource = cb
	b.sample(e, since)
}

// Delete removes a breaker.
func (b *Board) Delete(cb *v1alpha1.CircuitBreaker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.entries, report.Breaker{CircuitBreaker: cb}.Key())
}

// SetLoaded records that the board has all the breakers, so that one it lacks does not exist.
func (b *Board) SetLoaded() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loaded = true
}

// SetLeases records the operator's Leases, which tell whether status is being written.
func (b *Board) SetLeases(leases []coordinationv1.Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases = leases
}

// SetLink records why the API server cannot be followed, or with nil that it can.
func (b *Board) SetLink(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, before := b.now(), b.lost
	switch {
	case err == nil:
		b.lost = nil
	case before == nil:
		b.lost = &loss{report.Clean(err.Error()), now}
	default:
		b.lost = &loss{report.Clean(err.Error()), before.Since}
	}
	if (before == nil) != (b.lost == nil) {
		for _, e := range b.entries {
			b.sample(e, now)
		}
	}
}

// sample extends a breaker's plot, with a gap while the API server is lost.
func (b *Board) sample(e *entry, now time.Time) {
	if b.lost != nil {
		e.samples.add(now, unknown)
	} else {
		e.samples.add(now, readingOf(e.resource))
	}
}

// overview is what every screen says of the board as a whole.
type overview struct {
	Source
	Now    time.Time              `json:"now"`
	Tally  map[v1alpha1.Color]int `json:"tally"`
	Loaded bool                   `json:"loaded"`
	Lost   *loss                  `json:"lost,omitempty"`
	// Stale says why status may be out of date, though the API server answers.
	Stale string `json:"stale,omitempty"`

	noLeader string
}

// snapshot returns all breakers as they stand now, in no order.
func (b *Board) snapshot() (overview, []report.Breaker) {
	b.mu.Lock()
	o := overview{Source: b.source, Now: b.now(), Tally: make(map[v1alpha1.Color]int), Loaded: b.loaded, Lost: b.lost}
	leases, breakers := b.leases, make([]report.Breaker, 0, len(b.entries))
	for _, e := range b.entries {
		breakers = append(breakers, report.Breaker{CircuitBreaker: e.resource, Now: o.Now})
	}
	b.mu.Unlock()

	for _, breaker := range breakers {
		o.Tally[breaker.Color()]++
	}
	if o.Lost == nil { // or else all looks late, through no fault of the operator's
		o.noLeader = report.NoLeader(leases, breakers, o.Now)
		o.Stale = report.Staleness(o.noLeader, breakers)
	}
	return o, breakers
}

// detail is one breaker's screen. Breaker is nil if the board has none of that name.
type detail struct {
	overview
	Breaker *report.Page `json:"breaker,omitempty"`
	Samples samples      `json:"samples,omitempty"`
}

func (b *Board) show(key string) detail {
	o, _ := b.snapshot()
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[key]
	if e == nil {
		return detail{overview: o}
	}
	page := report.Breaker{CircuitBreaker: e.resource, Now: o.Now}.Page(o.noLeader)
	return detail{o, &page, e.samples.recent(o.Now)}
}
