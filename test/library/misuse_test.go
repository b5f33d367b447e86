package library_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func wantWords(t *testing.T, err error, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestGoVetObjectsToACopiedPermit(t *testing.T) {
	t.Parallel()
	said, err := exec.CommandContext(t.Context(), "go", "vet", "-copylocks", "./testdata/copied").CombinedOutput()
	wantWords(t, fmt.Errorf("%w: %s", err, said), "assignment copies lock value to second")
}

func TestOpeningANameAgainChecksItsOptions(t *testing.T) {
	client := breakertest.NewClient()
	first := client.Open("payments")
	for _, name := range []string{"payments", "default/payments"} {
		_, err := client.Breaker(t.Context(), name, breaker.WithConfig(breaker.Config{Window: time.Nanosecond}))
		wantWords(t, err, "default/payments: window is 1ns")
		_, err = client.Breaker(t.Context(), name, breaker.WithTripRule("no good", nil))
		wantWords(t, err, `"no good"`)
		want(t, "the breaker", client.Open(name, breaker.WithConfig(neverTrips)), first)
	}
}

func TestABadFailOnSaysWhatToWrite(t *testing.T) {
	for words, failOn := range map[string]breaker.FailOn{
		`httpStatus has "200", and each entry must be a status from 300 to 599`: {HTTPStatus: "5xx, 200"},
		`httpStatus has "5XX"`:            {HTTPStatus: "5XX"},
		`httpStatus has "500 502"`:        {HTTPStatus: "500 502"},
		`httpStatus has ""`:               {HTTPStatus: "500,"},
		`httpStatus has 65 entries`:       {HTTPStatus: strings.Repeat("500,", 64) + "500"},
		`has "UNAVAILABLE", and each ent`: {GRPCCodes: "UNAVAILABLE"},
		`grpcCodes has "OK"`:              {GRPCCodes: "OK"},
	} {
		_, err := breakertest.NewClient().Breaker(t.Context(), "payments", breaker.WithConfig(breaker.Config{FailOn: failOn}))
		wantWords(t, err, words)
	}
}

func TestAResourcesFailOnReachesEveryPod(t *testing.T) {
	t.Parallel()
	config := neverTrips
	config.FailOn = breaker.FailOn{HTTPStatus: "404", GRPCCodes: "NotFound"}
	a := newFleet(t, config).pod("node-a")
	get := guardedGet(t, a.Breaker)
	for _, status := range []int{404, 500, 500} {
		lab.Must(t, get(t.Context(), status))
	}
	want(t, "stats", a.Stats(), breaker.Stats{Failures: 1, Successes: 2, Shared: true})
	want(t, "NotFound and Internal", fmt.Sprint(a.FailsOnGRPC("NotFound"), a.FailsOnGRPC("Internal")), "true false")
}

func TestARingIsRefused(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer func() { _ = ring.Close() }()
	_, err := breaker.New(breaker.WithRedis(ring))
	wantWords(t, err, "Ring")
}

func TestCallsThatHangUntilTheirCallersCancelAreSlow(t *testing.T) {
	for waited, color := range map[time.Duration]breaker.Color{5 * time.Second: breaker.Red, time.Millisecond: breaker.Green} {
		client := breakertest.NewClient()
		b := client.Open("payments", breaker.WithConfig(breaker.Config{
			Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{SlowerThan: time.Second}}, Recovery: breaker.Recovery{CoolOff: time.Minute},
		}))
		ctx, cancel := context.WithCancel(t.Context())
		var permits [20]breaker.Permit
		for i := range permits {
			permits[i], _ = b.Allow(ctx)
		}
		client.Advance(waited)
		cancel()
		for i := range permits {
			permits[i].Done(ctx.Err())
		}
		want(t, "stats", b.Stats(), breaker.Stats{Ignored: 20, Color: color})
	}
}
