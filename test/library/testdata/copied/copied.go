// Package copied has the mistake that go vet must find.
package copied

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func endTwice(ctx context.Context, b *breaker.Breaker) {
	first, _ := b.Allow(ctx)
	second := first
	first.Done(nil)
	second.Done(nil)
}
