package library_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func TestAPodWithNoRedisURLIsWarnedOnce(t *testing.T) {
	t.Setenv(store.EnvURL, "")
	for name, c := range map[string]struct {
		apiServer string
		opts      []breaker.ClientOption
		warnings  int
	}{
		"forgotten":     {"10.96.0.1", nil, 1},
		"on purpose":    {"10.96.0.1", []breaker.ClientOption{breaker.WithRedisURL("")}, 0},
		"outside a pod": {"", nil, 0},
	} {
		t.Setenv("KUBERNETES_SERVICE_HOST", c.apiServer)
		var log lab.Buffer
		client, err := breaker.New(append(c.opts, breaker.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))...)
		lab.Must(t, err)
		for _, name := range []string{"payments", "search"} {
			_, err := client.Breaker(t.Context(), name)
			lab.Must(t, err)
		}
		lab.Must(t, client.Close())
		want(t, "the warnings when "+name, strings.Count(log.String(), store.EnvURL+" is not set"), c.warnings)
	}
}

func TestAWrongKeyPrefixIsToldFromAWrongName(t *testing.T) {
	t.Parallel()
	redis := lab.StartRedis(t)
	_, _, err := lab.OpenStore(t, redis.URL()).Claim(t.Context(), store.Claim{Cluster: "here", Create: true})
	lab.Must(t, err)
	for prefix, words := range map[string]string{"signalbox": "no CircuitBreaker resource has this name", "typo": "no operator has written under this key prefix"} {
		p := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "node-a", Breaker: "payments", Client: []breaker.ClientOption{breaker.WithKeyPrefix(prefix)}})
		lab.Eventually(t, func() error { return lab.Equal("lines with "+words+" in "+p.Log.String(), p.Logged(words), 1) })
		want(t, "the warnings", p.Logged("level=WARN"), 1)
	}
}

func TestARefusedSubscriptionIsLoggedOnceAndShown(t *testing.T) {
	t.Parallel()
	redis := lab.StartRedis(t)
	for _, name := range []string{"payments", "search"} {
		lab.Define(t, lab.OpenStore(t, redis.URL()), name, lab.Spec(threeInARow(forever)))
	}
	redis.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all", "-subscribe")
	p := lab.StartPod(t, lab.PodSpec{URL: "redis://app:hunter2@" + redis.Addr, Node: "node-a", Breaker: "payments"})
	_, err := p.Client.Breaker(t.Context(), "search")
	lab.Must(t, err)
	loggedOnce := func() error { return lab.Equal("lines in "+p.Log.String(), p.Logged("refuses a subscription"), 1) }
	lab.Eventually(t, loggedOnce)
	lab.Consistently(t, time.Second, loggedOnce)
	lab.Must(t, lab.Sharing(false, p)())

	redis.Do("ACL", "SETUSER", "app", "+subscribe")
	lab.Eventually(t, lab.Sharing(true, p))
}
