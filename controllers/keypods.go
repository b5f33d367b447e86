package controllers

import (
	"cmp"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// This file finds the keys whose calls pods reject, though the fleet has not tripped them.

// podKeys is the keys that one pod names. Their times are on the operator's stopwatch.
type podKeys struct {
	// workload is namespace/name.
	workload string
	keys     []protocol.IsolatedKey
}

// keyResets is when people last reset all keys, and one. Snapshots lag behind both.
type keyResets struct {
	allAt, oneAt circuit.Instant
	key          string
}

// readPods takes in the snapshots of a breaker in the given namespace.
func (b *keyBoard) readPods(reply *protocol.Reply, namespace string) {
	b.pods = nil
	for i := range reply.Snapshots {
		s := &reply.Snapshots[i]
		if s.Gone || len(s.IsolatedKeys) == 0 {
			continue
		}
		p := podKeys{workload: cmp.Or(s.Namespace, namespace) + "/" + s.Workload}
		for _, k := range s.IsolatedKeys {
			// The age in the snapshot needs no clock; the time since then is Redis's.
			k.RejectedAt = reply.Now.Mono.Add(-s.AsOf.Sub(k.RejectedAt) - reply.RedisTime().Sub(s.AsOf).Abs())
			p.keys = append(p.keys, k)
		}
		b.pods = append(b.pods, p)
	}
}

// note reports whether a reset has just been carried out.
func (r *keyResets) note(cb *v1alpha1.CircuitBreaker, now circuit.Instant) bool {
	all := pending(cb, v1alpha1.ResetAnnotation, cb.Status.LastHandledReset)
	if all != "" {
		r.allAt = now
	}
	one := pending(cb, v1alpha1.ResetKeyAnnotation, cb.Status.LastHandledKeyReset)
	if one != "" {
		r.oneAt, r.key = now, v1alpha1.KeyToReset(one)
	}
	return all != "" || one != ""
}

func (r *keyResets) cameAfter(k protocol.IsolatedKey) bool {
	return k.RejectedAt <= r.allAt || k.Key == r.key && k.RejectedAt <= r.oneAt
}

// isolation is what pods have lately rejected by themselves.
type isolation struct {
	// keys has each key as it is in the pod where it is worst, and pods counts those by workload.
	keys map[string]protocol.IsolatedKey
	pods map[string]int32
	// endsAt is when that is over if no pod reports more, or Never.
	endsAt circuit.Instant
}

// isolation leaves out the keys that are tripped or locked for all.
func (b *keyBoard) isolation(now circuit.Instant) isolation {
	found := isolation{keys: make(map[string]protocol.IsolatedKey), pods: make(map[string]int32), endsAt: circuit.Never}
	latest := circuit.Instant(0)
	for _, p := range b.pods {
		rejects := false
		for _, k := range p.keys {
			if now.Sub(k.RejectedAt) >= protocol.IsolatedKeyMemory || b.resets.cameAfter(k) || b.tripped.Has(k.Key) || b.locks[k.Key] != nil {
				continue
			}
			if old, known := found.keys[k.Key]; !known || k.Tripped && !old.Tripped || k.Tripped == old.Tripped && k.Rule < old.Rule {
				found.keys[k.Key] = k
			}
			rejects, latest = true, max(latest, k.RejectedAt)
		}
		if rejects {
			found.pods[p.workload]++
			found.endsAt = latest.Add(protocol.IsolatedKeyMemory)
		}
	}
	return found
}
