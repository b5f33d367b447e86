package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// totals is the document of that name in the pool key.
type totals struct {
	series, tally, round int64
	roundAt              circuit.Instant
	followed, green      bool
	epoch                uint64

	sums     sums
	traffic  circuit.Traffic
	calls    protocol.CallTotals
	lost     protocol.IncidentCalls
	failure  protocol.Failure
	failures []circuit.Run

	success, bad, judged, dropped, keySuccess circuit.Instant

	roll, rollDue      circuit.Instant
	rollID             string
	rollOpen, unlisted bool

	leases  []lease
	results results
	unused  bool

	node       string
	mixed      bool
	mixedRound int64
}

type sums struct {
	circuit.Counts
	calling, isolated int64
}

type results struct{ successes, failures int }

type lease struct {
	id     uint64
	holder string
	at     circuit.Instant
}

// snapshot is a field of the clients key.
type snapshot struct {
	protocol.Snapshot
	seq     uint64
	round   int64
	tally   int64 // or -1
	sums    sums
	results results
}

func (t *totals) clone() *totals {
	if t == nil {
		return nil
	}
	clone := *t
	clone.failures, clone.leases = slices.Clone(t.failures), slices.Clone(t.leases)
	return &clone
}

func (s *sums) add(other sums) {
	s.Add(other.Counts)
	s.calling, s.isolated = s.calling+other.calling, s.isolated+other.isolated
}

func (s *sums) sub(other sums) {
	s.Sub(other.Counts)
	s.calling, s.isolated = s.calling-other.calling, s.isolated-other.isolated
}

func (t *totals) forgetTheFuture(now circuit.Instant) {
	for _, stamp := range []*circuit.Instant{&t.success, &t.bad, &t.judged, &t.dropped, &t.roll} {
		if *stamp > now {
			*stamp, t.failures = 0, nil
		}
	}
	if t.rollDue > now.Add(rollGap*(rollBurst+1)) {
		t.rollDue = 0
	}
	t.rollOpen = t.rollOpen && now.Sub(t.roll) < protocol.RollCallLimit
}

func (t *totals) rollWait(now circuit.Instant) time.Duration {
	return max(0, t.rollDue.Sub(now)-rollGap*rollBurst)
}

func (t *totals) nextRound(now circuit.Instant) bool {
	if now.Sub(t.roundAt).Abs() < round {
		return false
	}
	t.round, t.roundAt = t.round+1, now
	return true
}

func (t *totals) attached(s snapshot) bool {
	return !s.Gone && max(t.round-s.round, s.round-t.round) <= silentRounds
}

// read returns a snapshot as the store decodes it.
func (t *totals) read(s snapshot) protocol.Snapshot {
	out := s.Snapshot
	if s.tally != t.tally {
		out.Snapshot = circuit.Snapshot{
			Node: s.Node, Workload: s.Workload, AsOf: s.AsOf, Uncertainty: s.Uncertainty, LastCall: s.LastCall, LastSuccess: s.LastSuccess,
		}
	}
	out.Gone = !t.attached(s)
	return out
}

func (t *totals) view(now circuit.Instant) protocol.Totals {
	v := protocol.Totals{
		Counts: t.sums.Counts, Calling: t.sums.calling, Isolated: t.sums.isolated,
		ManyNodes:   t.mixed && t.round-t.mixedRound <= silentRounds,
		LastSuccess: t.success, KeySuccess: t.keySuccess, LastFailure: t.failure, NewFailures: append([]circuit.Run(nil), t.failures...), Unjudged: t.bad > t.judged, Judged: t.judged,
		Traffic: t.traffic, Series: t.series, RollCallOpen: t.rollOpen, RollCallWait: min(t.rollWait(now), time.Second),
		Calls: t.calls, Incidents: t.incidents(),
		Probes: protocol.ProbeTotals{Successes: t.results.successes, Failures: t.results.failures, Unused: t.unused},
	}
	for _, l := range t.leases {
		v.Probes.Leases = append(v.Probes.Leases, protocol.Grant{ID: l.id, Age: now.Sub(l.at)})
	}
	return v
}

// sweep is that of snapshots.lua. It returns the pods that are left, in order.
func (s *script) sweep() (kept []string) {
	t := s.t
	t.sums = sums{}
	for _, pod := range slices.Sorted(maps.Keys(s.pods)) {
		p := s.pods[pod]
		matters := p.AsOf <= s.now && (p.LastCall != 0 && p.LastCall > s.now.Add(-s.request.Span) ||
			len(p.Streak) > 0 && p.tally == t.tally && p.AsOf.Add(p.Uncertainty) > t.success)
		switch {
		case t.attached(p):
		case !matters:
			if delete(s.pods, pod); p.LastSuccess <= s.now {
				t.dropped = max(t.dropped, p.LastSuccess)
			}
			if p.sums.calling > 0 {
				t.bad = s.now
			}
			continue
		case p.sums.calling+p.sums.isolated > 0:
			p.sums.calling, p.sums.isolated, t.bad = 0, 0, s.now
			s.pods[pod] = p
		}
		if kept = append(kept, pod); p.tally == t.tally {
			t.sums.add(p.sums)
		}
	}
	return kept
}

// report is report.lua.
func (s *script) report() {
	t, pod, report := s.t, s.request.Client, s.request.Report
	last, known := s.pods[pod]
	if known && last.seq >= report.Seq {
		s.reply.Accepted = true
		return
	}
	if report.AsOf > s.now+999 || report.AsOf < s.now.Add(-maxReportDelay) {
		return
	}
	if t.rollOpen && (s.request.RollCall == t.roll || report.AsOf >= t.roll) {
		first := s.awaited[awaitedPod{t.roll, pod}]
		if delete(s.awaited, awaitedPod{t.roll, pod}); (known || s.key != nil) && !first && report.Early {
			return
		}
	}
	epoch := s.request.Epoch
	if s.key != nil {
		s.keepKey(s.request.Key.IdleTimeout)
		epoch = s.epochOfKeyReport()
	} else if report.KeySuccess != 0 {
		t.keySuccess = min(s.now, max(t.keySuccess, report.KeySuccess))
	}
	newRound := t.nextRound(s.now)
	next := s.snapshotOf(report)
	t.success = max(t.success, next.LastSuccess)
	if s.key == nil {
		s.countCalls(last.CallTotals, known)
	}
	var before snapshot
	if known && last.tally == t.tally {
		before = last
	}
	t.sums.sub(before.sums)
	t.results = results{t.results.successes - before.results.successes, t.results.failures - before.results.failures}
	if epoch == s.epoch() && s.request.LockedGreen == t.green {
		next.tally = t.tally
		s.count(&next, before.sums)
	}
	t.failures = slices.DeleteFunc(t.failures, func(f circuit.Run) bool { return f.At < t.success })
	if epoch == s.epoch() && report.Probes != nil {
		s.lease(report.Probes)
	}
	if t.node != "" && t.node != next.Node {
		t.mixed, t.mixedRound = true, t.round
	}
	if t.node = next.Node; s.pods == nil {
		s.pods = make(map[string]snapshot)
	}
	if s.pods[pod] = next; newRound {
		s.sweep()
	}
	s.save()
	if s.key == nil && (report.Notify || !known || !t.attached(last) || s.Config == nil) {
		s.pushes = append(s.pushes, Push{ToOperator: true})
	}
	s.reply.Accepted = true
}

func (s *script) snapshotOf(r *protocol.Report) snapshot {
	next := snapshot{Snapshot: r.Snapshot, seq: r.Seq, round: s.t.round, tally: -1, sums: sums{Counts: r.Counts}}
	if excess := r.AsOf.Add(r.Uncertainty).Sub(max(s.now, r.AsOf)); excess > 0 {
		if next.Uncertainty -= excess; next.LastSuccess != 0 {
			next.LastSuccess = next.LastSuccess.Add(-excess)
		}
	}
	if r.Calling {
		next.sums.calling = 1
	}
	if r.IsolatedRule != "" && !r.Gone {
		next.sums.isolated = 1
	}
	if r.Probes != nil {
		next.results = results{r.Probes.Successes, r.Probes.Failures}
	}
	return next
}

// count adds a snapshot of the current tally to the totals.
func (s *script) count(next *snapshot, was sums) {
	t, report := s.t, s.request.Report
	t.sums.add(next.sums)
	t.results = results{t.results.successes + next.results.successes, t.results.failures + next.results.failures}
	t.traffic = t.traffic.Plus(report.Traffic, 1)
	late := t.rollOpen && next.LastBad != 0 && next.LastBad.Add(next.Uncertainty) > t.roll
	if report.NewBad || s.key != nil && late || was.isolated != next.sums.isolated || was.calling > next.sums.calling {
		at := next.AsOf
		if next.LastBad != 0 {
			at = next.LastBad
		}
		if t.bad = max(t.bad, at.Add(next.Uncertainty)); !t.rollOpen {
			t.bad = s.now
		}
	}
	if report.LastFailure.At == 0 {
		return
	}
	t.failure = report.LastFailure
	if t.failure.At = min(t.failure.At, s.now); report.NewFailures > 0 {
		t.failures = append(t.failures, circuit.Run{At: t.failure.At, N: report.NewFailures})
	}
	t.failures = t.failures[max(0, len(t.failures)-protocol.FailureLog):]
}

func (s *script) lease(p *protocol.ProbeReport) {
	t, pod := s.t, s.request.Client
	wanted := slices.DeleteFunc(slices.Clone(p.Want), func(id uint64) bool {
		return slices.ContainsFunc(t.leases, func(l lease) bool { return l.id == id })
	})
	t.leases = slices.DeleteFunc(t.leases, func(l lease) bool {
		return l.holder == pod && !slices.Contains(p.Hold, l.id) && !slices.Contains(p.Want, l.id)
	})
	t.unused = t.unused || p.Unused
	for _, id := range wanted {
		if len(t.leases) < p.Slots {
			t.leases, t.unused = append(t.leases, lease{id, pod, s.now}), false
		}
	}
}
