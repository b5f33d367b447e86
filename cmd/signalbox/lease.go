package main

import (
	"context"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leaseName = "signalbox"
	// Half the usual times, so that status is back within 15 s of a leader's death.
	leaseDuration, renewDeadline = 8 * time.Second, 6 * time.Second
)

// lease is the leader's Lease, and this candidate's name in it. The manager could
// make its own lock, but would not tell the name.
type lease struct {
	client              coordinationv1.LeasesGetter
	namespace, identity string
}

func newLease(config *rest.Config, namespace string) (*lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	config.Timeout = renewDeadline / 2 // so that one lost request does not cost the Lease
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &lease{client, namespace, host + "_" + string(uuid.NewUUID())}, nil
}

// lock returns a new lock on the Lease. One lock is not safe for concurrent use.
func (l *lease) lock() resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: leaseName},
		Client:    l.client, LockConfig: resourcelock.ResourceLockConfig{Identity: l.identity},
	}
}

// check returns nil if the API server has this candidate as the Lease's holder.
func (l *lease) check(ctx context.Context) error {
	record, _, err := l.lock().Get(ctx)
	if err == nil && record.HolderIdentity != l.identity {
		return fmt.Errorf("the Lease is held by %q", record.HolderIdentity)
	}
	return err
}
