package library_test

import (
	"errors"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// awaitSnapshot waits until Redis holds this of its only pod.
func (f *fleet) awaitSnapshot(workload string, admitted, rejected uint64) {
	f.t.Helper()
	lab.Eventually(f.t, func() error {
		fleet, err := f.Fleet()
		if err = errors.Join(err, lab.Equal("snapshots", len(fleet.Snapshots), 1)); err != nil {
			return err
		}
		s := fleet.Snapshots[0]
		return errors.Join(lab.Equal("the workload", s.Workload, workload), lab.Equal("admitted", s.Admitted, admitted), lab.Equal("rejected", s.Rejected, rejected))
	})
}

func TestAPodReportsItsWorkloadAndItsCalls(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a", breaker.WithWorkload("checkout"))
	a.Succeed(4)
	a.Run(2, breaker.Ignore(lab.ErrDown))
	f.trip(a)
	for range 7 {
		lab.Must(t, a.Rejects())
	}
	f.awaitSnapshot("checkout", 9, 7)
}

func TestAnObserverReportsTheCallsThatItWouldHaveRejected(t *testing.T) {
	t.Parallel()
	config := threeInARow(forever)
	config.Observe = true
	f := newFleet(t, config)
	a := f.pod("node-a", breaker.WithWorkload("checkout"))
	f.trip(a)
	a.Succeed(5)
	a.Fail(2)
	f.awaitSnapshot("checkout", 10, 7) // every call ran
	f.AwaitCalls(5, 2)
}

func TestTheWorkloadIsThePodsNameWithoutItsSuffixes(t *testing.T) {
	f := newFleet(t, threeInARow(forever))
	t.Setenv("SIGNALBOX_WORKLOAD", "")
	for _, pod := range []string{"shop-api-7d4b9c6f58-x2k9p", "shop-api-x2k9p", "shop-api-29034511-x2k9p", "shop-api-12", "shop-api"} {
		t.Setenv("POD_NAME", pod)
		p := f.pod("node-a")
		f.awaitSnapshot("shop-api", 0, 0)
		lab.Must(t, p.Client.Close())
		f.started--
	}
}
