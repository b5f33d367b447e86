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

// lagBehind saves Redis's data, and returns a failover to a replica that has no more than that.
func (f *fleet) lagBehind() (failOver func()) {
	ctx, saved := f.t.Context(), map[string]string{}
	for _, name := range f.redis.Keys() {
		saved[name] = f.redis.Admin.Dump(ctx, name).Val()
	}
	return func() {
		tx := f.redis.Admin.TxPipeline()
		tx.FlushAll(ctx)
		for name, dump := range saved {
			tx.Restore(ctx, name, 0, dump)
		}
		_, err := tx.Exec(ctx)
		lab.Must(f.t, err)
		f.redis.Do("CLIENT", "KILL", "TYPE", "pubsub")
	}
}

func TestPodsPutBackTheTripsAndRecoveriesThatAFailoverLost(t *testing.T) {
	f := newFleet(t, fiveInARow(time.Second), 5)
	f.kill("recovers", "stays dead")
	time.Sleep(time.Second)
	failOver := f.lagBehind()
	f.all[0].On("recovers").Probe(nil)
	f.kill(dead)
	lab.Must(t, f.lists("stays dead", dead)())
	failOver()
	f.kill("later") // which takes the list past what was lost
	lab.Eventually(t, f.lists("stays dead", dead, "later"))
}

func TestAPodThatWasAwayDoesNotUndoARecoveryOrAReset(t *testing.T) {
	config := fiveInARow(time.Second)
	config.Window = 2 * time.Second
	f := newFleet(t, config, 5)
	away, link := f.addPodOnALink()
	for _, miss := range []func(){
		func() { f.all[0].On(dead).Probe(nil) },
		func() {
			f.Reset()
			lab.Eventually(t, func() error { // the reset is then not the parent's last transition
				f.all[0].Try(lab.ErrDown)
				return lab.Equal("the parent's trips", f.State().Trips, 1)
			})
		},
	} {
		f.kill(dead)
		link.Cut()
		miss()
		lab.Consistently(t, 3*time.Second, func() error {
			_, err := f.Fleet() // which clears away what has expired
			return err
		})
		link.Heal()
		lab.Eventually(t, func() error { return lab.Equal("its failing keys", len(away.FailingKeys()), 0) })
		lab.Consistently(t, verdictTime, f.lists())
		lab.Eventually(t, lab.Sharing(true, away))
	}
}
