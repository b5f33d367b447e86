package protocol

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

// resource is the config and the lock that the pod runs on.
type resource struct {
	// stored is the last config heard. Its UID is "" while there is none.
	stored Config
	config *circuit.Config // the resource's, or else the fallback
	rules  circuit.Rules
	lock   circuit.TimedLock
	// keyLocks is the locks of single keys.
	keyLocks map[string]circuit.TimedLock
	// lockedGreen is whether a Green lock is in force, under which calls move nothing.
	lockedGreen bool
	// saidMissing is whether the lack of a resource has been logged.
	saidMissing bool
	// strayEpoch is that of the last state found with no config, which is taken up once.
	strayEpoch uint64
}

func (r *resource) attached() bool { return r.stored.UID != "" }

func (r *resource) use(config *circuit.Config) { r.config, r.rules = config, config.Trip.Rules() }

func (r *resource) adopt(v *View) {
	r.stored, r.saidMissing = v.Config, false
	r.use(&v.Config.Spec.Config)
	r.lock = r.lock.Update(v.Config.Spec.Lock, v.Now)
	timed := r.keyLocks
	if r.keyLocks = nil; len(v.Config.Spec.KeyLocks) > 0 {
		r.keyLocks = make(map[string]circuit.TimedLock)
	}
	for key, lock := range v.Config.Spec.KeyLocks {
		r.keyLocks[key] = timed[key].Update(lock, v.Now)
	}
}

// updateGreenLock reports whether a Green lock has begun or ended.
func (r *resource) updateGreenLock(now circuit.Instant) bool {
	was := r.lockedGreen
	r.lockedGreen = r.lock.LockedGreen(now)
	return r.lockedGreen != was
}

// applyConfig takes in the config of a reply, and reports whether it is of a
// resource that the pod was not attached to.
func (m *Machine) applyConfig(v *View, now circuit.Instant) (attached bool) {
	r := &m.resource
	if r.attached() && v.Presence != Absent && v.Config.UID != r.stored.UID {
		m.dropResource(now)
	}
	switch known := &r.stored; {
	case v.Presence != Present:
	case !r.attached():
		m.notice(Notice{Kind: Attached})
		r.adopt(v)
		return true
	case v.Config.Term <= known.Term && v.Config.Generation < known.Generation:
		m.reporter.notifyOperator() // Redis has failed over to a replica that lags
	case v.Config.Spec != nil:
		r.adopt(v)
	default:
		known.Generation, known.Term, known.Serial = v.Config.Generation, v.Config.Term, v.Config.Serial
	}
	return false
}

// dropResource starts afresh, Green and on the fallback config.
func (m *Machine) dropResource(now circuit.Instant) {
	m.resource = resource{lockedGreen: m.resource.lockedGreen}
	m.resource.use(m.settings.Fallback)
	m.mirror = Mirror{}
	m.disownCalls()
	m.beginEpoch()
	m.clearKeys(circuit.Kind(ReasonDeleted))
	m.replaceLocal(circuit.Transition{Kind: circuit.Kind(ReasonDeleted)}, now)
}

// applyWithoutResource takes in a reply that has no config in it. It may still have
// a state, which other pods have put back after a loss of data.
func (m *Machine) applyWithoutResource(v *View) {
	r := &m.resource
	if state := v.Stored.State; state != nil && state.Tripped() && state.Last.Epoch != r.strayEpoch {
		r.strayEpoch = state.Last.Epoch
		m.local.takeOver(state)
	}
	if m.disownCalls(); !r.saidMissing {
		r.saidMissing = true
		m.notice(Notice{Kind: NoResource})
	}
}
