package store_test

import (
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// rejecter is a pod that reports the calls that it has rejected.
type rejecter struct {
	*bench
	client  string
	calls   protocol.CallTotals
	counted protocol.Counted
}

// reject reports n more calls, and returns the totals.
func (r *rejecter) reject(n uint64) protocol.Totals {
	r.t.Helper()
	now, err := r.redis.Admin.Time(r.t.Context()).Result()
	lab.Must(r.t, err)
	r.calls.Rejected += n
	request := r.draft(r.client, 0, 0)
	request.Report.AsOf, request.Report.CallTotals, request.Report.Counted = circuit.Instant(now.UnixNano()), r.calls, r.counted
	reply := r.do(request)
	want(r.t, "the report being accepted", reply.Accepted, true)
	r.counted = protocol.Counted{Own: r.calls, Fleet: reply.Totals.Incidents, Series: reply.Totals.Series}
	return reply.Totals
}

func (b *bench) twoPods(name string) (first, second *rejecter) {
	return &rejecter{bench: b, client: name + "-1"}, &rejecter{bench: b, client: name + "-2"}
}

// record is the operator's read, when status has so many rejected calls.
func (b *bench) record(rejected uint64) protocol.Totals {
	return b.do(protocol.Request{Op: protocol.OpReadFleet, Recorded: protocol.IncidentCalls{Rejected: rejected}}).Totals
}

func TestCallsCountOnceWhenRedisGoesBackToOlderData(t *testing.T) {
	for story, c := range map[string]struct {
		// recorded is what the operator gives back before any pod reports.
		recorded uint64
		// rollout replaces the pods after the backup, and emptied has Redis lose everything then.
		rollout, emptied bool
	}{
		"the pods are first":                  {},
		"the operator is first":               {recorded: 5000},
		"the operator is first, and behind":   {recorded: 4000},
		"the backup has none of today's pods": {recorded: 2000, rollout: true},
		"Redis was empty in between":          {recorded: 5000, emptied: true},
	} {
		t.Run(story, func(t *testing.T) {
			onEveryServer(t, func(t *testing.T, b *bench) {
				first, second := b.twoPods("old")
				first.reject(500)
				second.reject(500)
				b.redis.Do("SAVE")
				if c.rollout {
					first, second = b.twoPods("new")
				}
				if c.emptied {
					b.redis.Do("DEL", keyBase+"pool", keyBase+"clients")
					second.reject(0)
				}
				first.reject(2000)
				want(t, "the count before the loss", second.reject(2000).Incidents.Rejected, 5000)

				b.redis.Restart()
				want(t, "the count in the backup", b.fleet().Totals.Incidents.Rejected, 1000)
				b.record(c.recorded)
				first.reject(10) // it last heard of 3,000
				second.reject(20)
				first.reject(3)
				totals := b.record(5000)
				want(t, "the count", totals.Incidents.Rejected, 5033)
				want(t, "the calls of the new series", totals.Calls.Rejected, 33)
			})
		})
	}
}

func TestPodsGiveCountsBackWhateverRedisClockDoes(t *testing.T) {
	t.Parallel()
	redis, setClock := lab.StartRedisWithClock(t)
	first, second := newBench(t, redis).twoPods("pod")
	var met uint64
	for _, offset := range []time.Duration{0, -time.Hour, -time.Hour, time.Hour, 0} {
		first.reject(100)
		second.reject(200)
		setClock(offset)
		redis.Do("FLUSHALL")
		first.reject(10)
		met += 330
		want(t, "the count with the clock at "+offset.String(), second.reject(20).Incidents.Rejected, met)
	}
}

func TestAPodThatRedisHadDroppedCountsOnceInTheSameSeries(t *testing.T) {
	onEveryServer(t, func(t *testing.T, b *bench) {
		silent, other := b.twoPods("pod")
		series := silent.reject(100).Series
		b.redis.Do("HDEL", keyBase+"clients", silent.client)
		other.reject(50)
		totals := silent.reject(7)
		want(t, "the count", totals.Incidents.Rejected, 157)
		want(t, "the series", totals.Series, series)
	})
}
