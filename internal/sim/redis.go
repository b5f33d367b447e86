package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// These are the scripts' constants.
const (
	rollGap, rollBurst  = 333333 * time.Microsecond, 3
	round, silentRounds = 10 * time.Second, 3
	maxReportDelay      = 2 * time.Second
)

// Redis is one breaker's keys, and what the scripts do with them. A test holds it
// to the real scripts, reply for reply. The zero Redis is empty.
type Redis struct {
	// Config is nil while there is none.
	Config *protocol.Config
	// Subscribers is how many pods a push reaches.
	Subscribers int

	state   storedState
	totals  *totals
	pods    map[string]snapshot
	awaited map[awaitedPod]bool
	keys    keyList
}

type storedState struct {
	uid, token string
	state      circuit.State
	waitLeft   time.Duration
	at         circuit.Instant
}

type awaitedPod struct {
	roll circuit.Instant
	pod  string
}

// Push is something that a script has published.
type Push struct {
	// ToOperator is set alone. Pods get a roll call, a state, or else news of a config.
	ToOperator bool
	RollCall   circuit.Instant
	UID        string
	state      *storedState
	// Key is set if the roll call or the state is a key's.
	Key         *string
	KeyRollCall *protocol.KeyRollCall
	Series      int64
}

// Answer is a reply on its way.
type Answer struct {
	reply     protocol.Reply
	state     *storedState
	keyStates []storedState
}

// Heard returns the reply as its reader gets it, at an instant of its own stopwatch.
func (a *Answer) Heard(now circuit.Instant) *protocol.Reply {
	if a.reply.Now.Mono = now; a.state != nil {
		a.reply.Stored = a.state.heard(a.reply.RedisTime(), now)
	}
	for i := range a.keyStates {
		a.reply.Keys.Changes[i].Stored = a.keyStates[i].heard(a.reply.RedisTime(), now)
	}
	return &a.reply
}

func (s *storedState) heard(sentAt, now circuit.Instant) protocol.Stored {
	state := s.state
	state.SetWaitLeft(s.waitLeft, sentAt.Sub(s.at), now)
	return protocol.Stored{Token: s.token, State: &state}
}

// Clone returns a backup.
func (r *Redis) Clone() *Redis {
	clone := *r
	clone.totals, clone.pods, clone.awaited = r.totals.clone(), maps.Clone(r.pods), maps.Clone(r.awaited)
	clone.keys = r.keys.clone()
	return &clone
}

// State returns the stored state, without its deadlines.
func (r *Redis) State() *circuit.State { return &r.state.state }

// Apply is apply.lua.
func (r *Redis) Apply(config protocol.Config, token string, first *circuit.State, waitLeft time.Duration, now circuit.Instant) []Push {
	changed := r.Config == nil || r.Config.UID != config.UID || r.Config.Revision != config.Revision
	if r.Config = &config; r.state.uid != config.UID {
		if r.totals, r.pods, r.awaited = nil, nil, nil; r.state.uid != "" {
			r.keys = keyList{}
		}
		r.putState(config.UID, token, first, waitLeft, now)
	}
	if changed {
		return []Push{{}}
	}
	return nil
}

func (r *Redis) putState(uid, token string, state *circuit.State, waitLeft time.Duration, now circuit.Instant) {
	r.state = storedState{uid, token, *state, waitLeft, now}
	r.state.state.Probes = circuit.Probes{}
}

// script is one run of a script: what view.lua sets up, and what the rest adds.
type script struct {
	*Redis
	// parent is the breaker's own data, and key is set if Redis is a key's instead.
	parent   *Redis
	key      *keyData
	request  *protocol.Request
	now      circuit.Instant
	mayWrite bool
	visible  storedState
	// t is the totals, which reach Redis only if they are saved.
	t      *totals
	reply  protocol.Reply
	pushes []Push
}

// Do runs a request that was sent at an instant of its sender's stopwatch, and
// arrives at now by Redis's clock.
func (r *Redis) Do(request *protocol.Request, sentAt, now circuit.Instant) (*Answer, []Push) {
	parent := r
	var key *keyData
	if request.Key != nil {
		key = r.key(request.Key.Name)
		r = &key.Redis
	}
	switch request.Op {
	case protocol.OpAnswer:
		pod := awaitedPod{request.RollCall, request.Client}
		defer delete(r.awaited, pod)
		return &Answer{reply: protocol.Reply{Accepted: r.awaited[pod]}}, nil
	case protocol.OpCountAwaited:
		return &Answer{reply: protocol.Reply{Accepted: r.totals != nil, Awaited: int64(len(r.awaited))}}, nil
	}
	s := r.begin(request, now)
	s.parent, s.key = parent, key
	switch {
	case !s.mayWrite:
	case request.Op == protocol.OpSwap:
		s.swap(sentAt)
	case request.Op == protocol.OpStartRollCall:
		s.startRollCall()
	case request.Op == protocol.OpReadFleet:
		s.readFleet()
	case request.Report != nil:
		s.report()
	}
	return s.answer(), s.pushes
}

func (r *Redis) begin(request *protocol.Request, now circuit.Instant) *script {
	s := &script{Redis: r, request: request, now: now, t: r.totals.clone()}
	s.mayWrite = request.UID != "" && (r.Config == nil || r.Config.UID == request.UID)
	if uid := r.state.uid; request.Key != nil || r.Config != nil && uid == r.Config.UID || r.Config == nil && (request.UID == "" || uid == request.UID) {
		s.visible = r.state
	}
	if s.t == nil {
		s.t = &totals{series: int64(now / 1000), tally: int64(now/1000) % 30000, roundAt: now, green: request.LockedGreen}
	}
	s.follow(s.epoch())
	s.t.forgetTheFuture(now)
	if request.Epoch == s.epoch() {
		s.t.leases = slices.DeleteFunc(s.t.leases, func(l lease) bool { return slices.Contains(request.Expired, l.id) })
	}
	return s
}

func (s *script) epoch() uint64 { return s.visible.state.Last.Epoch }

func (s *script) save() { s.totals = s.t }

func (s *script) follow(epoch uint64) {
	t, green := s.t, s.t.green
	if s.request.Report != nil && (s.Config == nil || s.request.Revision == s.Config.Revision) {
		green = s.request.LockedGreen
	}
	sameEpoch := t.followed && t.epoch == epoch
	if sameEpoch && t.green == green {
		return
	}
	if !sameEpoch {
		t.leases = nil
	}
	t.followed, t.epoch, t.green, t.tally = true, epoch, green, t.tally+1
	t.sums, t.results, t.failures, t.rollOpen, t.unused = sums{}, results{}, nil, false, false
}

func (s *script) answer() *Answer {
	a := &Answer{reply: s.reply}
	v := &a.reply.View
	v.Now.Wall, v.Stored.Token, v.Totals = wallTime(s.now), s.visible.token, s.t.view(s.now)
	if s.request.Client != "" {
		v.Totals.Pods = int64(len(s.pods))
	}
	if a.reply.DroppedSuccess = s.t.dropped; s.visible.token != "" && s.visible.token != s.request.Token {
		a.state = &s.visible
	}
	if list := &s.parent.keys; s.key != nil {
		v.Keys.Next.Series = list.series
	} else if cursor := s.request.Keys; cursor != nil {
		list.page(cursor, a)
	}
	if s.Config != nil {
		v.Presence, v.Config = protocol.Present, *s.Config
		if s.key != nil || s.Config.UID == s.request.UID && s.Config.Revision == s.request.Revision {
			v.Config.Spec = nil
		}
	}
	return a
}

// swap is swap.lua.
func (s *script) swap(sentAt circuit.Instant) {
	r := s.request
	if s.visible.token != r.Token {
		s.reply.Accepted = s.visible.token == r.ID
		return
	}
	if s.reply.KeyWasReset = s.keyWasReset(); s.reply.KeyWasReset {
		return
	}
	s.putState(r.UID, r.ID, &r.Swap.State, r.Swap.State.WaitLeft(sentAt), s.now)
	s.visible, s.reply.Accepted = s.state, true
	s.follow(s.epoch())
	push := Push{UID: r.UID, state: &s.visible}
	if s.key != nil {
		s.swapKey()
		push.Key, push.Series = &r.Key.Name, s.parent.keys.series
	} else if r.Swap.Log && r.Swap.State.Last.Kind == circuit.Reset {
		s.keys = keyList{resetAt: s.now}
	}
	if r.Swap.Push {
		s.pushes = append(s.pushes, push)
	}
	if r.Swap.Notify {
		s.pushes = append(s.pushes, Push{ToOperator: true})
	}
}

// startRollCall is rollcall.lua.
func (s *script) startRollCall() {
	t := s.t
	if s.request.Epoch != s.epoch() {
		return
	}
	if t.rollID != s.request.ID || !t.rollOpen {
		if t.rollOpen || t.rollWait(s.now) > 0 {
			return
		}
		t.roll, t.rollOpen, t.rollID, t.rollDue = s.now, true, s.request.ID, max(t.rollDue, s.now).Add(rollGap)
		if s.key != nil {
			s.startKeyRollCall()
		} else {
			s.awaitPods()
		}
		s.save()
	}
	s.reply = protocol.Reply{Accepted: true, RollCall: t.roll, Awaited: int64(len(s.awaited)), Unlisted: t.unlisted || s.key != nil && len(s.parent.pods) > 1}
}

func (s *script) awaitPods() {
	s.pushes = append(s.pushes, Push{UID: s.request.UID, RollCall: s.now})
	s.awaited = make(map[awaitedPod]bool)
	for _, pod := range s.sweep() {
		if s.t.attached(s.pods[pod]) {
			s.awaited[awaitedPod{s.t.roll, pod}] = true
		}
	}
	s.t.unlisted = s.Subscribers > len(s.awaited)
}

// readFleet is fleet.lua.
func (s *script) readFleet() {
	t, roll := s.t, s.request.RollCall
	if s.request.Client == "" {
		s.parent.forgetExpiredKeys(s.now)
	}
	if s.totals == nil && len(s.pods) == 0 {
		return
	}
	if roll != 0 && roll == t.roll {
		t.rollOpen, t.judged, s.awaited = false, roll, nil
	}
	recorded := s.request.Recorded
	t.noteLost(protocol.IncidentCalls{Failed: beyond(recorded.Failed, t.calls.IncidentFailed), Rejected: beyond(recorded.Rejected, t.calls.Rejected)})
	t.nextRound(s.now)
	for _, pod := range s.sweep() {
		s.reply.Snapshots = append(s.reply.Snapshots, t.read(s.pods[pod]))
	}
	s.save()
	s.reply.Accepted = t.roll >= roll
}
