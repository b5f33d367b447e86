package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// While keys keep tripping and recovering, status waits between changes for as long as
	// that has gone on, within these bounds. A pause of keyChurnEnds starts it afresh.
	minKeyGap, maxKeyGap, keyChurnEnds = time.Second, 30 * time.Second, time.Minute
	// keysSettleIn is how long the same keys must be failing for status not to wait any longer.
	keysSettleIn = 5 * time.Second
	// maxKeyPages is how many pages of changes one reconcile reads.
	maxKeyPages = 20
	// keysRestoredIn is about how long pods take to put back keys that Redis has lost.
	keysRestoredIn = 15 * time.Second
	// mostKeysNamed is how many keys an Event names.
	mostKeysNamed = 3
)

// keyBoard is what the operator keeps of a breaker's keys.
type keyBoard struct {
	tripped protocol.FailingKeys
	// more is whether Redis has changes that are yet to be read, and lostAt when it last lost them all.
	more   bool
	lostAt circuit.Instant

	// pods is those that reject calls of some keys by themselves.
	pods   []podKeys
	resets keyResets

	timedLocks map[string]circuit.TimedLock
	// locks is those in force. It is nil before the first look.
	locks map[string]*circuit.Lock

	// shown is what status is to say. It last changed unasked at changedAt, and has been
	// doing so since churnBegan.
	shown                 *keyStatus
	changedAt, churnBegan circuit.Instant
	// found has the keys that have been failing, with no others, since foundAt.
	found   keyStatus
	foundAt circuit.Instant
}

// keyStatus is the part of a status that is about keys.
type keyStatus struct {
	Failing []v1alpha1.FailingKey
	Total   int32
	Asked   *v1alpha1.FailingKey
	// Isolated counts, by workload, the pods that reject calls of some keys by themselves.
	Isolated map[string]int32
}

func (s *keyStatus) hasSameKeys(other *keyStatus) bool {
	return s.Total == other.Total && slices.EqualFunc(s.Failing, other.Failing, func(a, b v1alpha1.FailingKey) bool { return a.Key == b.Key })
}

// keys is what one reconcile saw of a breaker's keys.
type keys struct {
	shown keyStatus
	// failing and locked count them as they are now, of which shown may lag.
	failing, locked int
	// changing is whether more news is likely soon, and recheckAt when some is due.
	changing  bool
	recheckAt circuit.Instant
	events    []event
}

func (b *keyBoard) apply(v *protocol.View, c *circuit.Config) {
	if v.Keys.Lost && b.tripped.Len() > 0 {
		b.lostAt = v.Now.Mono
	}
	b.more = b.tripped.Apply(v, c)
}

// readKeys carries out a key's reset, and reads the changes that the first reply had no room for.
func (o *operator) readKeys(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory, term int64, first *protocol.Reply, c *circuit.Config) error {
	query := protocol.Query{UID: string(cb.UID), Revision: first.Config.Revision}
	m.keys.apply(&first.View, c)
	m.keys.readPods(first, cb.Namespace)
	reset := pending(cb, v1alpha1.ResetKeyAnnotation, cb.Status.LastHandledKeyReset)
	if reset != "" {
		if err := o.resetKey(ctx, nameOf(cb), query, reset, term); err != nil {
			return err
		}
	}
	m.keys.more = m.keys.more || m.keys.tripped.Len() > 0 && (reset != "" || pending(cb, v1alpha1.ResetAnnotation, cb.Status.LastHandledReset) != "")
	for pages := 0; m.keys.more && pages < maxKeyPages; pages++ {
		query.Token, query.Keys = m.mirror.Token, m.keys.tripped.Cursor()
		reply, err := o.store.Do(ctx, nameOf(cb), &protocol.Request{Query: query})
		if err != nil {
			return err
		}
		m.keys.apply(&reply.View, c)
	}
	return nil
}

// pending returns the value of an annotation, unless it has been handled.
func pending(cb *v1alpha1.CircuitBreaker, annotation, handled string) string {
	if value := cb.Annotations[annotation]; value != handled {
		return value
	}
	return ""
}

// resetKey turns a key Green, once for each request. It writes a state even for a key
// that has none, since pods may have tripped it by themselves.
func (o *operator) resetKey(ctx context.Context, name store.Name, query protocol.Query, request string, term int64) error {
	if query.Key = (&protocol.KeyQuery{Name: v1alpha1.KeyToReset(request)}); len(query.Key.Name) > circuit.MaxKeyLength {
		return nil
	}
	reply, err := o.store.Do(ctx, name, &protocol.Request{Query: query})
	for swaps := 0; !unusable(&reply, err); swaps++ {
		var mirror protocol.Mirror
		mirror.ApplyReply(reply.Stored, "")
		green, due := mirror.State.Reset(store.Digest(request), author, reply.Now)
		if !due {
			return nil
		} else if swaps == maxSwaps {
			return errContended
		}
		swap := &protocol.Request{Op: protocol.OpSwap, ID: store.NewID(), Query: query, Swap: mirror.Transition(green)}
		swap.Token, swap.Swap.Term = mirror.Token, term
		if reply, err = o.store.Do(ctx, name, swap); reply.Accepted {
			return nil
		}
	}
	if store.AtLimit(err) { // so Redis has nothing of this one
		return nil
	}
	return err
}

// look returns what there is to say of the keys. What a person asked for is shown at once.
func (b *keyBoard) look(cb *v1alpha1.CircuitBreaker, spec *circuit.Spec, now circuit.Moment) keys {
	status := &cb.Status
	if b.shown == nil {
		b.shown = &keyStatus{Failing: status.FailingKeys, Total: status.FailingKeysTotal, Asked: status.ShownKey}
	}
	k := keys{recheckAt: circuit.Never}
	lockChanges := b.followLocks(spec, now, &k)
	if len(lockChanges) > 0 {
		k.events = append(k.events, event{id: store.NewID(), reason: "KeyLocksChanged", at: now.Wall, message: list(lockChanges, mostKeysNamed)})
	}
	reset := b.resets.note(cb, now.Mono)
	isolated := b.isolation(now.Mono)
	current := b.current(cb, isolated, now)
	k.failing, k.locked, k.recheckAt = int(current.Total), len(b.locks), min(k.recheckAt, isolated.endsAt)

	asked := len(lockChanges) > 0 || reset || keyName(current.Asked) != keyName(b.shown.Asked)
	if !current.hasSameKeys(&b.found) {
		b.found, b.foundAt = *current, now.Mono
	}
	dueAt := b.dueAt()
	switch k.changing = !equality.Semantic.DeepEqual(current, b.shown); {
	case b.more:
		k.changing, k.recheckAt = true, now.Mono
	case !k.changing:
	case asked:
		b.shown, b.lostAt = current, 0
	case now.Mono >= dueAt:
		if b.changedAt == 0 || now.Mono.Sub(b.changedAt) > keyChurnEnds {
			b.churnBegan = now.Mono
		}
		b.shown, b.changedAt = current, now.Mono
	default:
		k.recheckAt = min(k.recheckAt, dueAt)
	}
	k.shown = *b.shown
	return k
}

// dueAt returns when status may next change unasked.
func (b *keyBoard) dueAt() circuit.Instant {
	if b.shown.Total == 0 { // only the good news waits for long, or status would be a plain Green meanwhile
		return b.changedAt.Add(minKeyGap)
	}
	at := b.changedAt.Add(min(max(b.changedAt.Sub(b.churnBegan), minKeyGap), maxKeyGap))
	if b.lostAt != 0 {
		at = max(at, b.lostAt.Add(keysRestoredIn))
	}
	if b.found.Total > 0 && !b.found.hasSameKeys(b.shown) {
		at = min(at, b.foundAt.Add(keysSettleIn))
	}
	return at
}

func keyName(k *v1alpha1.FailingKey) string {
	if k == nil {
		return ""
	}
	return k.Key
}

// followLocks finds the locks in force, and describes how they have changed.
func (b *keyBoard) followLocks(spec *circuit.Spec, now circuit.Moment, k *keys) (changes []string) {
	was := b.locks
	timed, locks := make(map[string]circuit.TimedLock), make(map[string]*circuit.Lock)
	for key, lock := range spec.KeyLocks {
		timed[key] = b.timedLocks[key].Update(lock, now)
		active := timed[key].Active(now.Mono)
		if active == nil {
			continue
		}
		locks[key], k.recheckAt = active, min(k.recheckAt, timed[key].Ends(now.Mono))
		if old := was[key]; was != nil && (old == nil || old.Color != active.Color || old.Reason != active.Reason || !old.Until.Equal(active.Until)) {
			changes = append(changes, fmt.Sprintf("Key %s is locked %s", v1alpha1.KeyInStatus(key), active.Color))
		}
	}
	for key := range was {
		if locks[key] == nil {
			changes = append(changes, "Key "+v1alpha1.KeyInStatus(key)+" is unlocked")
		}
	}
	b.timedLocks, b.locks = timed, locks
	slices.Sort(changes)
	return changes
}

// current lists the keys that have been failing longest, then those locked Red, and then
// those that pods reject by themselves.
func (b *keyBoard) current(cb *v1alpha1.CircuitBreaker, isolated isolation, now circuit.Moment) *keyStatus {
	type entry struct {
		key   string
		state *circuit.State
	}
	order := func(x, y entry) int {
		return cmp.Or(x.state.LastTrip.Time.Compare(y.state.LastTrip.Time), cmp.Compare(x.key, y.key))
	}
	s := &keyStatus{Isolated: isolated.pods}
	written, askedFor := cb.Annotations[v1alpha1.ShowKeyAnnotation]
	asked := entry{key: text.UnquoteKey(written)}
	var worst []entry
	for key, state := range b.tripped.All() {
		if key == asked.key {
			asked.state = state
		}
		if b.locks[key] != nil {
			continue
		}
		s.Total++
		if i, _ := slices.BinarySearchFunc(worst, entry{key, state}, order); i < v1alpha1.MaxFailingKeys {
			worst, _ = capped(slices.Insert(worst, i, entry{key, state}), v1alpha1.MaxFailingKeys)
		}
	}
	for _, e := range worst {
		s.Failing = append(s.Failing, b.describe(e.key, e.state, isolated, now))
	}
	lockedRed := slices.DeleteFunc(slices.Sorted(maps.Keys(b.locks)), func(key string) bool { return b.locks[key].Color != circuit.Red })
	for _, key := range append(lockedRed, slices.Sorted(maps.Keys(isolated.keys))...) {
		if s.Total++; len(s.Failing) < v1alpha1.MaxFailingKeys {
			s.Failing = append(s.Failing, b.describe(key, nil, isolated, now))
		}
	}
	if askedFor {
		s.Asked = new(b.describe(asked.key, asked.state, isolated, now))
	}
	return s
}

// describe is given the key's state if it is tripped.
func (b *keyBoard) describe(key string, state *circuit.State, isolated isolation, now circuit.Moment) v1alpha1.FailingKey {
	k := v1alpha1.FailingKey{Key: v1alpha1.KeyInStatus(key), Color: v1alpha1.ColorGreen, Since: *stamp(now.Wall)}
	if lock := b.locks[key]; lock != nil {
		k.Color, k.Rule = v1alpha1.Color(lock.Color.String()), v1alpha1.RuleLocked
	} else if own, ok := isolated.keys[key]; ok {
		if k.Color, k.Rule, k.Isolated = v1alpha1.ColorYellow, own.Rule, true; own.Tripped {
			k.Color = v1alpha1.ColorRed
		}
	} else if state != nil {
		k.Color, k.Rule, k.LastError = v1alpha1.ColorRed, state.LastTrip.Cause.Rule, state.LastTrip.Cause.LastFailure
		// Quick probes are not in the list of changes, so there is no telling that they have stopped.
		if state.Last.CoolOff >= v1alpha1.QuickCoolOff && now.Mono.Sub(state.WaitEnds) > automaticYellowAfter {
			k.Color = v1alpha1.ColorYellow
		}
		if since := stamp(state.LastTrip.Time); since != nil {
			k.Since = *since
			return k
		}
	}
	// Nothing but status says since when it has been so.
	for _, old := range append(slices.Clone(b.shown.Failing), *cmp.Or(b.shown.Asked, &k)) {
		if old.Key == k.Key && old.Color == k.Color && old.Rule == k.Rule && old.Isolated == k.Isolated {
			k.Since = old.Since
			break
		}
	}
	return k
}

func (w *statusWriter) keys(cb *v1alpha1.CircuitBreaker, shown keyStatus) {
	w.FailingKeys, w.FailingKeysTotal, w.ShownKey = slices.Clone(shown.Failing), shown.Total, shown.Asked.DeepCopy()
	w.LastHandledKeyReset = cmp.Or(cb.Annotations[v1alpha1.ResetKeyAnnotation], w.LastHandledKeyReset)
	if shown.Total == 0 {
		meta.RemoveStatusCondition(&w.Conditions, v1alpha1.ConditionKeysFailing)
		return
	}
	reason, message := v1alpha1.ReasonKeysFailing, "Calls are rejected for some keys; status.failingKeys lists the worst"
	if len(shown.Isolated) > 0 {
		reason, message = v1alpha1.ReasonKeysFailingInPods, "Pods of "+list(slices.Sorted(maps.Keys(shown.Isolated)), v1alpha1.MaxWorkloads)+
			" reject calls for keys that the fleet has not tripped"
	}
	w.set(v1alpha1.ConditionKeysFailing, metav1.ConditionTrue, reason, message)
}

// keyEvents tells when keys begin and cease to fail, and when their number doubles at once.
func keyEvents(old, status *v1alpha1.CircuitBreakerStatus, tell func(warning bool, reason, message string)) {
	if status.LastHandledKeyReset != old.LastHandledKeyReset {
		tell(false, "KeyReset", "Key "+v1alpha1.KeyInStatus(v1alpha1.KeyToReset(status.LastHandledKeyReset))+" is Green with empty counts, as "+v1alpha1.ResetKeyAnnotation+" asked")
	}
	switch was, is := old.FailingKeysTotal, status.FailingKeysTotal; {
	case is == 0 && was > 0 && status.Color != v1alpha1.ColorUnknown:
		tell(false, "NoKeyFailing", "Calls run for every key again")
	case is > 0 && (was == 0 || is >= 2*was && is >= v1alpha1.MaxFailingKeys):
		var names []string
		for _, k := range status.FailingKeys[:min(len(status.FailingKeys), mostKeysNamed)] {
			names = append(names, k.Key)
		}
		tell(true, v1alpha1.ReasonKeysFailing, fmt.Sprintf("Calls are rejected for %d of its keys, among them: %s", is, list(names, mostKeysNamed)))
	}
}
