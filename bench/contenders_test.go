package bench

import (
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	failsafe "github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/go-kratos/aegis/circuitbreaker/sre"
	"github.com/sony/gobreaker/v2"
	gozero "github.com/zeromicro/go-zero/core/breaker"
	"github.com/zeromicro/go-zero/core/stat"
)

// guard is one pod's copy of a peer. It reports whether a call may run. If it may,
// done takes the call's error, unless done is nil.
type guard func() (done func(error), runs bool)

// contender is what Signalbox is compared with in an incident.
type contender struct {
	name string
	open func() guard
}

func (c contender) fleet(pods int) []guard {
	guards := make([]guard, pods)
	for i := range guards {
		guards[i] = c.open()
		time.Sleep(time.Nanosecond) // aegis seeds its random numbers from the clock, even a fake one
	}
	return guards
}

// go-zero would write among the results: an alert when it rejects a call, and the
// process's usage every minute.
func init() {
	stat.SetReporter(nil)
	stat.DisableLog()
}

func newThrottler() adaptivethrottler.AdaptiveThrottler[int] {
	return adaptivethrottler.NewBuilder[int]().WithFailureRateThreshold(0.1, 20, 10*time.Second).Build()
}

func recorder(success, failure func()) func(error) {
	return func(err error) {
		if err == nil {
			success()
		} else {
			failure()
		}
	}
}

// contenders are on their defaults, but for waits and windows of a minute, which
// would outlast the incident.
var contenders = []contender{
	{"none", func() guard { return func() (func(error), bool) { return nil, true } }},
	{"gobreaker", func() guard {
		peer := gobreaker.NewTwoStepCircuitBreaker[int](gobreaker.Settings{Timeout: 5 * time.Second})
		return func() (func(error), bool) {
			done, err := peer.Allow()
			return done, err == nil
		}
	}},
	{"failsafe-go.breaker", func() guard {
		peer := failsafe.NewBuilder[int]().WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(5 * time.Second).Build()
		done := recorder(peer.RecordSuccess, peer.RecordFailure)
		return func() (func(error), bool) { return done, peer.TryAcquirePermit() }
	}},
	{"failsafe-go.throttler", func() guard {
		peer := newThrottler()
		done := recorder(peer.RecordSuccess, peer.RecordFailure)
		return func() (func(error), bool) { return done, peer.TryAcquirePermit() }
	}},
	{"failsafe-go.limiter", func() guard {
		peer := adaptivelimiter.NewWithDefaults[int]()
		return func() (func(error), bool) {
			permit, runs := peer.TryAcquirePermit()
			return func(error) { permit.Record() }, runs
		}
	}},
	{"aegis", func() guard {
		peer := sre.NewBreaker()
		done := recorder(peer.MarkSuccess, peer.MarkFailed)
		return func() (func(error), bool) {
			if peer.Allow() != nil {
				peer.MarkFailed() // as kratos's middleware does
				return nil, false
			}
			return done, true
		}
	}},
	{"go-zero", func() guard {
		peer := gozero.NewBreaker()
		return func() (func(error), bool) {
			promise, err := peer.Allow()
			return func(err error) {
				if err == nil {
					promise.Accept()
				} else {
					promise.Reject(err.Error())
				}
			}, err == nil
		}
	}},
}
