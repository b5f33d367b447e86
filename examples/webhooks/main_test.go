package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func TestADeadHostIsPostponedAlsoByTheNextProcess(t *testing.T) {
	redis := lab.StartRedis(t)
	resource := lab.Define(t, lab.OpenStore(t, redis.URL()), "shop/webhooks", lab.Spec(lab.FiveInARow(time.Hour)))
	t.Setenv(store.EnvURL, redis.URL())
	t.Setenv("POD_NAMESPACE", "shop")
	host := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	up, down := host(http.StatusOK), host(http.StatusBadGateway)
	send := func(rounds int) string {
		var out strings.Builder
		lab.Must(t, run(t.Context(), strings.NewReader(strings.Repeat(up+"/a {}\n"+down+"/b {}\n", rounds)), &out))
		return out.String()
	}
	lab.Must(t, lab.Equal("the first process's output", send(6), strings.Repeat("answered 200\nanswered 502\n", 5)+"answered 200\npostponed for 1h0m0s\n"))
	lab.Must(t, lab.Equal("the key in Redis", resource.FailingKeys()[strings.TrimPrefix(down, "http://")] != nil, true))
	lab.Must(t, lab.Equal("the next postponing at once", strings.HasPrefix(send(1), "answered 200\npostponed"), true))
}
