package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
)

const (
	// cutReply is the calls to allow for a report whose reply was under way when its link was cut.
	cutReply = 100
	// reportLag is how long a call may take to be in the counts that the operator writes.
	reportLag = 3 * time.Second
)

// counts is the rejections that callers have met, and how far from them faults allow
// status to be. Its maps are by breaker.
type counts struct {
	mu  sync.Mutex
	met map[string]int64
	// twice is the calls that may have been counted twice, and never those that may not have been counted.
	twice, never map[string]int64
}

func newCounts() *counts {
	return &counts{met: map[string]int64{}, twice: map[string]int64{}, never: map[string]int64{}}
}

// processCounts is one process's rejections: those that it has met, those that it has
// sent to Redis, and those that it knows to be counted. It is a go-redis hook.
type processCounts struct {
	fleet                *counts
	met, sent, confirmed map[string]int64
}

func (c *counts) newProcess() *processCounts {
	return &processCounts{c, map[string]int64{}, map[string]int64{}, map[string]int64{}}
}

func (p *processCounts) reject(name string) {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	p.met[name]++
	p.fleet.met[name]++
}

// excuse allows status to lack the calls that the process does not know to be counted.
func (p *processCounts) excuse() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	for name, met := range p.met {
		p.fleet.never[name] += max(0, met-p.confirmed[name])
	}
}

// doubt allows status to have the calls of unanswered reports twice.
func (p *processCounts) doubt() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	for name, sent := range p.sent {
		p.fleet.twice[name] += max(0, sent-p.confirmed[name])
	}
}

func (*processCounts) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*processCounts) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (p *processCounts) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		p.note(cmds)
		defer p.note(cmds)
		return next(ctx, cmds)
	}
}

// note takes in the reports among some commands, and their replies if they have any yet.
func (p *processCounts) note(cmds []redis.Cmder) {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	for _, cmd := range cmds {
		if !strings.HasPrefix(cmd.Name(), "eval") {
			continue
		}
		report := decode[request](cmd.Args()[8].([]byte)).Report
		if report.Counted == nil {
			continue
		}
		name := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(cmd.Args()[3]), "signalbox:v1:{default/"), "}:config")
		// A pod leaves out the calls that it made before it found the resource.
		if disowned := report.Counted.Own.Rejected - p.confirmed[name]; disowned > 0 {
			p.fleet.never[name] += disowned
			p.confirmed[name] += disowned
		}
		p.sent[name] = report.Snapshot.Calls.Rejected
		if packed, ok := cmd.(*redis.Cmd).Val().(string); ok && decode[reply]([]byte(packed)).Accepted {
			p.confirmed[name] = report.Snapshot.Calls.Rejected
		}
	}
}

// countsLost is called as soon as Redis has lost its data.
func (f *fleet) countsLost() {
	for _, p := range f.pods {
		p.counts.doubt()
		p.counts.excuse()
	}
}

func rejectedIn(cb *v1alpha1.CircuitBreaker) int64 {
	if cb.Status.IncidentTotals == nil {
		return 0
	}
	return cb.Status.IncidentTotals.Rejected
}

// atMost returns an error if a status has more rejections than there can have been.
func (c *counts) atMost(cb *v1alpha1.CircuitBreaker) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if met, twice := c.met[cb.Name], c.twice[cb.Name]; rejectedIn(cb) > met+twice+cutReply {
		return fmt.Errorf("status has %d rejected calls, but callers met %d, of which %d may count twice", rejectedIn(cb), met, twice)
	}
	return nil
}

// floor is the fewest rejections that each breaker's status may have, once it has caught up with a moment.
type floor struct {
	at       time.Time
	rejected map[string]int64
}

func (c *counts) floor() floor {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := floor{time.Now(), make(map[string]int64)}
	for name, met := range c.met {
		f.rejected[name] = met - met/100 - c.never[name]
	}
	return f
}

func (c *counts) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("callers met %v rejections; %v may count twice, and %v not at all", c.met, c.twice, c.never)
}

// awaitCounts waits until each status has had the rejections of reportLag ago, as it
// should when its counts have just been written. The floor rises meanwhile, or new
// calls would make up for lost ones.
func (w *world) awaitCounts() {
	w.t.Log(w.counts)
	var floors []floor
	pending := slices.Clone(names)
	lab.Eventually(w.t, func() (err error) {
		w.restartOperators()
		floors = append(floors, w.counts.floor())
		for len(floors) > 1 && time.Since(floors[1].at) >= reportLag {
			floors = floors[1:]
		}
		pending = slices.DeleteFunc(pending, func(name string) bool {
			var cb v1alpha1.CircuitBreaker
			lab.Must(w.t, w.cluster.Client.Get(w.t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &cb))
			got, least := rejectedIn(&cb), floors[0].rejected[name]
			if got < least {
				err = errors.Join(err, fmt.Errorf("%s has %d rejected calls in status, want %d or more", name, got, least))
			}
			return got >= least
		})
		return err
	})
}
