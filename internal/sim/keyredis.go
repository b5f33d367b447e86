package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// These are the constants of the keys' scripts. Their limit on the number of keys is not modelled.
const (
	keyPage     = 500
	defaultKeep = 10 * time.Minute
)

// keyList is what Redis holds of a breaker's keys.
type keyList struct {
	byName       map[string]*keyData
	series, head int64
	resetAt      circuit.Instant
}

// keyData is one key's state, pool and clients, and its places in the two sorted sets.
type keyData struct {
	Redis
	expires circuit.Instant
	seq     int64
}

func (l keyList) clone() keyList {
	l.byName = maps.Clone(l.byName)
	for name, k := range l.byName {
		l.byName[name] = &keyData{*k.Clone(), k.expires, k.seq}
	}
	return l
}

// key returns a key's data, which is not stored unless it is kept.
func (r *Redis) key(name string) *keyData {
	k := cmp.Or(r.keys.byName[name], new(keyData))
	k.Config = r.Config
	return k
}

// keepKey is keep_key.
func (s *script) keepKey(d time.Duration) {
	list := &s.parent.keys
	if list.byName == nil {
		list.byName = make(map[string]*keyData)
	}
	list.byName[s.request.Key.Name], s.key.expires = s.key, max(s.key.expires, s.now.Add(d))
}

func (r *Redis) forgetExpiredKeys(now circuit.Instant) {
	maps.DeleteFunc(r.keys.byName, func(_ string, k *keyData) bool { return k.expires <= now })
}

// page is key_page.
func (l *keyList) page(cursor *protocol.KeyCursor, a *Answer) {
	page := &a.reply.Keys
	page.Next = protocol.KeyCursor{Series: l.series, Seq: l.head}
	page.Lost = cursor.Series != 0 && (cursor.Series != l.series || cursor.Seq > l.head)
	after := cursor.Seq
	if page.Lost {
		after = 0
	}
	if after == l.head {
		return
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(l.byName)), func(name string) bool { return l.byName[name].seq <= after })
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(l.byName[a].seq, l.byName[b].seq) })
	if len(names) >= keyPage {
		names = names[:keyPage]
		page.Next.Seq, page.More = l.byName[names[keyPage-1]].seq, true
	}
	for _, name := range names {
		page.Changes, a.keyStates = append(page.Changes, protocol.KeyChange{Key: name}), append(a.keyStates, l.byName[name].state)
	}
}

// keyWasReset reports whether keyswap.lua refuses to put a trip back.
func (s *script) keyWasReset() bool {
	swap, resetAt := s.request.Swap, s.parent.keys.resetAt
	return s.key != nil && swap.State.Tripped() && swap.PutBack &&
		swap.State.LastTrip.Time.Before(wallTime(resetAt)) && resetAt <= s.now
}

// swapKey is the rest of keyswap.lua, once the state has been written.
func (s *script) swapKey() {
	list, swap := &s.parent.keys, s.request.Swap
	s.key.expires = 0
	s.keepKey(cmp.Or(swap.Keep.Truncate(time.Microsecond), defaultKeep))
	if s.totals, s.pods = nil, nil; !swap.Unlisted {
		now := int64(s.now / 1000)
		list.series, list.head = cmp.Or(list.series, now), max(list.head+1, now)
		s.key.seq = list.head
	}
}

// startKeyRollCall is the part of keyrollcall.lua that follows open_roll_call.
func (s *script) startKeyRollCall() {
	t, query := s.t, s.request.Key
	s.keepKey(query.IdleTimeout)
	oldest, nodes, workloads := s.now, map[string]bool{}, map[string]bool{}
	call := &protocol.KeyRollCall{At: s.now}
	for _, pod := range s.sweep() {
		p := s.pods[pod]
		if p.tally != t.tally {
			continue
		}
		if len(p.Streak) > 0 {
			oldest = min(oldest, p.Streak[0].At/1000*1000)
		}
		if p.ConsecutiveFailures+p.Failures > 0 && p.AsOf > t.success {
			nodes[p.Node], workloads[p.Workload], call.Workload = true, true, p.Workload
		}
	}
	if len(workloads) > 1 {
		call.Workload = ""
	}
	t.dropped = max(t.dropped, oldest.Add(-time.Second/2))
	call.Since, call.Everyone = max(oldest, t.success), len(nodes) < query.MinimumNodes || t.sums.isolated > 0
	s.pushes = append(s.pushes, Push{UID: s.request.UID, Key: &query.Name, KeyRollCall: call})
}

// epochOfKeyReport returns the epoch that report.lua takes a key's report to be of.
func (s *script) epochOfKeyReport() uint64 {
	since := s.request.Report.AsOf
	if lastBad := s.request.Report.LastBad; lastBad != 0 {
		since = lastBad - 1000
	}
	if s.request.Epoch == 0 && !s.visible.state.Tripped() && since > s.visible.at {
		return s.epoch()
	}
	return s.request.Epoch
}
