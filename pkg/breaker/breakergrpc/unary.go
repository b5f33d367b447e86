package breakergrpc

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// trailersAfterRefusal is how many calls after a refusal have their trailers read,
// for grpc-retry-pushback-ms. Reading them allocates, so healthy calls do not.
const trailersAfterRefusal = 1000

// UnaryClientInterceptor sends each unary call through a breaker. A rejected
// call is not sent; its error has code Unavailable and matches breaker.ErrOpen.
func UnaryClientInterceptor(pick Picker) grpc.UnaryClientInterceptor {
	var trailersWanted atomic.Int32
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		b, err := pick(ctx, method)
		if err != nil {
			return err
		}
		if b == nil {
			return invoke(ctx, method, request, reply, conn, opts...)
		}
		permit, err := b.Allow(ctx)
		if err != nil {
			return refusal(err)
		}
		defer permit.Done(breaker.ErrPanic) // unless it has ended

		var trailer metadata.MD
		if trailersWanted.Load() > 0 {
			trailersWanted.Add(-1)
			var read metadata.MD
			err = invoke(ctx, method, request, reply, conn, append(slices.Clip(opts), grpc.Trailer(&read))...)
			trailer = read
		} else {
			err = invoke(ctx, method, request, reply, conn, opts...)
		}
		if err != nil && isRefusal(statusOf(err).Code()) {
			trailersWanted.Store(trailersAfterRefusal)
		}
		permit.Done(judge(ctx, b, conn, err, trailer))
		return err
	}
}
