package keys_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func TestRedKeysSurviveALossOfData(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	keys := hosts("down-", 20)
	f.kill(keys...)
	since := f.FailingKeys()[keys[0]].LastTrip.Time
	for range 2 {
		f.redis.Do("FLUSHALL")
		f.Edit(func(*circuit.Spec) {}) // as the operator would
		lab.Eventually(t, func() error {
			lab.Must(t, lab.All(breaker.Red, lab.On(keys[0], f.all...)...)())
			return f.lists(keys...)()
		})
	}
	lab.Must(t, lab.Equal("when it tripped", f.FailingKeys()[keys[0]].LastTrip.Time, since))
	lab.Must(t, f.addPod().On(keys[19]).Rejects())
}

func TestDeletingTheResourceLeavesNothingOfItsKeys(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	f.kill(dead)
	f.all[0].On("failed once").Fail(1)
	lab.Eventually(t, func() error {
		return lab.Equal("holding its failure", strings.Contains(f.dataOfKeys(), "failed once"), true)
	})
	f.Delete()
	lab.Eventually(t, lab.All(breaker.Green, lab.On(dead, f.all...)...))
	lab.Consistently(t, time.Second, func() error {
		f.all[1].On("another").Try(lab.ErrDown)
		return lab.Equal("what is left", strings.Join(f.redis.Keys(), " "), "signalbox:v1:{default/hooks}:config")
	})
}

func TestKeysRunAloneWhileRedisIsAway(t *testing.T) {
	f := newFleet(t, fiveInARow(500*time.Millisecond), 5)
	f.kill(dead)
	f.redis.Kill()
	p := f.all[0]
	lab.Eventually(t, func() error { // a call makes the pod notice
		p.On("healthy").Succeed(1)
		return lab.Sharing(false, p)()
	})
	p.On("new").Fail(5)
	lab.Must(t, p.On("new").Rejects())
	p.On(dead).Probe(nil)
	p.On(dead).Succeed(3)

	f.redis.Restart()
	f.Edit(func(*circuit.Spec) {})
	lab.Eventually(t, lab.Sharing(true, f.all...))
	f.kill("later")
}

func TestWhatPodsReportedOfAKeyExpires(t *testing.T) {
	config := fiveInARow(forever)
	config.PerKey.IdleTimeout = 3 * time.Second
	f := newFleet(t, config, 5)
	f.kill(dead)
	f.all[0].On("failed once").Fail(1)
	holds := func(want bool) func() error {
		return func() error {
			_, err := f.Fleet() // as the operator does
			return errors.Join(err, lab.Equal("holding its failure", strings.Contains(f.dataOfKeys(), "failed once"), want))
		}
	}
	lab.Eventually(t, holds(true))
	lab.Eventually(t, holds(false))
	lab.Must(t, errors.Join(f.lists(dead)(), f.tripped(dead)()))
}

func TestANamespacesUserCanShareKeys(t *testing.T) {
	f := newFleet(t, fiveInARow(200*time.Millisecond), 0)
	s := lab.OpenStore(t, f.redis.URL())
	lab.Must(t, s.SetUser(context.Background(), store.User{Namespace: "default", Password: "hunter2"}))
	for range 5 {
		f.addPod(breaker.WithRedisURL("redis://" + s.UserName("default") + ":hunter2@" + f.redis.Addr))
	}
	f.kill(dead)
	f.all[0].On(dead).Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, lab.On(dead, f.all...)...))
	lab.Must(t, lab.Equal("refusals", f.redis.Do("ACL", "LOG"), "[]"))
}

func TestKeysThatRedisRefusesRunAloneAndAreLoggedOnce(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 0)
	f.redis.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all", "-zadd")
	p := f.addPod(breaker.WithRedisURL("redis://app:hunter2@" + f.redis.Addr))
	for _, host := range hosts("down-", 10) {
		p.On(host).Fail(5)
		lab.Must(t, p.On(host).Rejects())
	}
	once := func() error { return lab.Equal("lines in "+p.Log.String(), p.Logged("that key runs alone"), 1) }
	lab.Eventually(t, once)
	lab.Consistently(t, time.Second, once)
	lab.Must(t, lab.Sharing(true, p)())

	f.redis.Do("ACL", "SETUSER", "app", "+zadd")
	lab.Eventually(t, f.lists(hosts("down-", 10)...))
}
