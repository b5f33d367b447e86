package breaker

import (
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// A process tells the operator of at most maxMissing breakers with no resource in
// each missingRound, however many it opens.
const (
	maxMissing   = 10
	missingRound = 30 * time.Second
)

// missingNames is the breakers with no resource that the operator has been told of in this round.
type missingNames struct {
	mu        sync.Mutex
	roundEnds circuit.Instant
	told      map[store.Name]bool
}

// due reports whether to tell of a name now.
func (m *missingNames) due(name store.Name, now circuit.Instant) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now >= m.roundEnds {
		m.roundEnds, m.told = now.Add(missingRound), make(map[store.Name]bool)
	}
	if m.told[name] || len(m.told) == maxMissing {
		return false
	}
	m.told[name] = true
	return true
}

// noteMissing has the operator told that this workload opens a breaker that has no resource.
func (f *fleet) noteMissing(b *Breaker) {
	if c := f.client; f.missing.due(b.name, c.clock.Now()) {
		c.busy.start(func() {
			// It is only a hint for people, and the next round repeats it.
			_ = f.store.NoteMissing(f.ctx, store.Missing{Breaker: b.name, Workload: c.identity.Namespace + "/" + c.identity.Workload})
		})
	}
}
