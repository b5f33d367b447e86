package upgrade

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// recordingFile is made by "go test -tags upgrade ./test/upgrade -record".
const recordingFile = "testdata/redis-0.1.0.json"

// recording is every key that the release left in Redis at one time.
type recording struct {
	Time   time.Time
	Known  knowledge
	Hashes map[string]map[string][]byte
	Lists  map[string][]string
}

// replay starts a Redis with the recording's data, and its clock at the recording's time.
func replay(t *testing.T) (*lab.Redis, knowledge) {
	t.Helper()
	encoded, err := os.ReadFile(recordingFile)
	var r recording
	lab.Must(t, errors.Join(err, json.Unmarshal(encoded, &r)))
	redis, setClock := lab.StartRedisWithClock(t)
	setClock((time.Until(r.Time) + 2*time.Second).Round(time.Second))
	for key, fields := range r.Hashes {
		for field, value := range fields {
			redis.Do("HSET", key, field, value)
		}
	}
	for key, entries := range r.Lists {
		for _, entry := range entries {
			redis.Do("RPUSH", key, entry)
		}
	}
	return redis, r.Known
}

func TestDataOfTheLastReleaseOpens(t *testing.T) {
	redis, known := replay(t)
	want(t, "recorded breakers", len(known), 7)
	s := lab.OpenStore(t, redis.URL())
	for name := range known {
		p := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "new-node", Breaker: name})
		lab.Eventually(t, func() error { return errors.Join(known.obeyedBy(name, p), lab.Sharing(false, p)()) })

		// A new leader writes each config again.
		n := store.Name{Namespace: "default", Name: name}
		reply, err := s.Do(t.Context(), n, &protocol.Request{Op: protocol.OpReadFleet})
		lab.Must(t, err)
		reply.Config.Term++
		lab.Must(t, s.Apply(t.Context(), n, reply.Config, &circuit.State{}))
		lab.Eventually(t, func() error {
			return errors.Join(lab.Sharing(true, p)(), known.obeyedBy(name, p), known.knownTo(name, p))
		})
	}
	log, err := s.Log(t.Context(), store.Name{Namespace: "default", Name: "unsent"})
	lab.Must(t, errors.Join(err, lab.Equal("unsent Events", len(log), 1)))
	want(t, "its kind", log[0].Kind, circuit.Tripped)
	want(t, "its failures", log[0].Cause.ConsecutiveFailures, 3)
	want(t, "its cool-off", log[0].CoolOff, time.Hour)
}
