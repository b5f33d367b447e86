package breakergrpc_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
)

var anySlowCall = breaker.WithConfig(breaker.Config{Trip: breaker.Trip{
	SlowCallRate: breaker.SlowCallRate{Percent: 1, SlowerThan: time.Millisecond, MinimumCalls: 1},
}})

func (b *bench) open(ctx context.Context) pb.TestService_FullDuplexCallClient {
	b.t.Helper()
	stream, err := b.stub.FullDuplexCall(ctx)
	lab.Must(b.t, err)
	return stream
}

// bounded returns a context whose deadline is near enough for a probe to be waited for.
func bounded(t *testing.T) (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), 25*time.Second)
}

func TestStreamsThatBreakAfterAMessageMakeAStreak(t *testing.T) {
	b := newBench(t)
	for range 3 {
		stream := b.open(t.Context())
		lab.Must(t, exchange(stream, codes.OK))
		lab.Must(t, lab.Equal("code", status.Code(exchange(stream, codes.Unavailable)), codes.Unavailable))
	}
	b.want(breaker.Stats{Failures: 3, Color: breaker.Red})
}

func TestStreamAtItsDeadlineFailsOnlyIfTheServerStalled(t *testing.T) {
	t.Parallel()
	failure, ignored := breaker.Stats{Failures: 1}, breaker.Stats{Ignored: 1}
	for name, c := range map[string]struct {
		call func(context.Context, *bench)
		want breaker.Stats
	}{
		"it stalls after a message": {func(ctx context.Context, b *bench) {
			stream := b.open(ctx)
			_, _ = exchange(stream, codes.OK), exchange(stream, hang)
		}, failure},
		"the server stops reading": {func(ctx context.Context, b *bench) {
			stream, big := b.open(ctx), &pb.Payload{Body: make([]byte, 1<<20)}
			for stream.Send(&pb.StreamingOutputCallRequest{Payload: big, ResponseStatus: &pb.EchoStatus{Code: int32(hang)}}) == nil {
				continue
			}
		}, failure},
		"the server stops reading an upload, whose answer is awaited": {func(ctx context.Context, b *bench) {
			stream, err := b.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, pb.TestService_FullDuplexCall_FullMethodName)
			lab.Must(b.t, err)
			go func() { _ = stream.RecvMsg(new(pb.StreamingOutputCallResponse)) }()
			big := &pb.Payload{Body: make([]byte, 1<<20)}
			for stream.SendMsg(&pb.StreamingOutputCallRequest{Payload: big, ResponseStatus: &pb.EchoStatus{Code: int32(hang)}}) == nil {
				continue
			}
		}, failure},
		"the caller reads only when it is too late": {func(ctx context.Context, b *bench) {
			stream := b.open(ctx)
			_ = exchange(stream, codes.OK)
			<-ctx.Done()
			_, _ = stream.Recv()
		}, ignored},
		"it still flows": {func(ctx context.Context, b *bench) {
			for stream := b.open(ctx); exchange(stream, codes.OK) == nil; {
				time.Sleep(time.Millisecond)
			}
		}, ignored},
		"the caller is not reading": {func(ctx context.Context, b *bench) { _ = exchange(b.open(ctx), codes.OK) }, ignored},
		"the caller does not finish its upload": {func(ctx context.Context, b *bench) {
			stream, err := b.stub.StreamingInputCall(ctx)
			lab.Must(b.t, err)
			_ = stream.RecvMsg(new(pb.StreamingInputCallResponse))
		}, ignored},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
			defer cancel()
			c.call(ctx, b)
			lab.Eventually(t, b.counted(c.want))
		})
	}
}

func TestCallerEndsAWatchWellOrSaysThatItStalled(t *testing.T) {
	for cause, want := range map[error]breaker.Stats{nil: {Successes: 1}, breaker.ErrStalled: {Failures: 1}} {
		b := newBench(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		lab.Must(t, exchange(b.open(ctx), codes.OK))
		b.want(breaker.Stats{})
		cancel(cause)
		lab.Eventually(t, b.counted(want))
	}
}

// reopening is the stream of an interceptor that tries once more after a failure.
type reopening struct {
	grpc.ClientStream
	again func() (grpc.ClientStream, error)
}

func (r *reopening) RecvMsg(m any) (err error) {
	if err = r.ClientStream.RecvMsg(m); err == nil {
		return nil
	}
	if r.ClientStream, err = r.again(); err != nil {
		return err
	}
	if err = r.SendMsg(new(pb.StreamingOutputCallRequest)); err != nil {
		return err
	}
	return r.ClientStream.RecvMsg(m)
}

func TestAttemptThatIsRetriedFurtherInDoesNotEndTheStream(t *testing.T) {
	b := newBench(t)
	b.pick = func(context.Context, string) (*breaker.Breaker, error) { return nil, nil }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := breakergrpc.StreamClientInterceptor(breakergrpc.Fixed(b.Breaker))(ctx,
		&grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, b.conn, pb.TestService_FullDuplexCall_FullMethodName,
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			again := func() (grpc.ClientStream, error) { return conn.NewStream(ctx, desc, method, opts...) }
			first, err := again()
			return &reopening{first, again}, err
		})
	lab.Must(t, err)
	lab.Must(t, stream.SendMsg(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.Internal)}}))
	lab.Must(t, stream.RecvMsg(new(pb.StreamingOutputCallResponse)))
	b.want(breaker.Stats{})
	cancel()
	lab.Eventually(t, b.counted(breaker.Stats{Successes: 1}))
}

func TestStreamWhoseStatusIsNeverReadEndsWithItsContext(t *testing.T) {
	b := newBench(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream := b.open(ctx)
	lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.Unavailable)}}))
	_, _ = stream.Header()
	cancel()
	lab.Eventually(t, b.counted(breaker.Stats{Ignored: 1}))
}

func TestStreamsThatComeAndGoAreEachCountedOnce(t *testing.T) {
	const callers, each = 8, 100
	b := newBench(t)
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			for i := range each {
				ctx, cancel := bounded(t)
				stream, err := b.stub.FullDuplexCall(ctx)
				if err == nil {
					err = exchange(stream, codes.OK)
				}
				if err != nil {
					t.Error(err)
				} else if i%2 == 0 { // the rest are cancelled and never read again
					_ = exchange(stream, codes.NotFound)
				}
				cancel()
			}
		})
	}
	calling.Wait()
	lab.Eventually(t, b.counted(breaker.Stats{Successes: callers * each}))
}

func TestStreamThatEndsWellWithNoMessageIsASuccess(t *testing.T) {
	b := newBench(t)
	stream := b.open(t.Context())
	lab.Must(t, stream.CloseSend())
	_, err := stream.Recv()
	lab.Must(t, lab.Equal("the end", err, io.EOF))
	b.want(breaker.Stats{Successes: 1})
}

func TestUploadEndsWithItsAnswer(t *testing.T) {
	for _, ctx := range []context.Context{context.Background(), t.Context()} {
		b := newBench(t)
		stream, err := b.stub.StreamingInputCall(ctx)
		lab.Must(t, err)
		_, err = stream.CloseAndRecv()
		lab.Must(t, err)
		b.want(breaker.Stats{Successes: 1})
	}
}

func TestLongHealthyStreamIsNotSlow(t *testing.T) {
	for _, color := range []breaker.Color{breaker.Green, breaker.Yellow} {
		b := newBench(t, anySlowCall)
		b.client.Force(b.Breaker, color)
		ctx, cancel := bounded(t)
		stream := b.open(ctx)
		for range 2 {
			b.client.Advance(10 * time.Second)
			lab.Must(t, exchange(stream, codes.OK))
		}
		cancel()
		lab.Eventually(t, b.counted(breaker.Stats{Successes: 1}))
		if m := b.Metadata(); m.Color != breaker.Green || m.SlowCalls != 0 {
			t.Errorf("opened in %v: %+v, %+v", color, m, b.Stats())
		}
	}
}

func TestAbandonedProbeFreesItsSlot(t *testing.T) {
	for name, abandon := range map[string]func(*bench, context.CancelFunc){
		"cancelled":         func(_ *bench, cancel context.CancelFunc) { cancel() },
		"connection closed": func(b *bench, _ context.CancelFunc) { _ = b.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.client.Force(b.Breaker, breaker.Yellow)
			ctx, cancel := bounded(t)
			defer cancel()
			b.open(ctx) // and never read
			if err := b.unary(t.Context(), codes.OK); !errors.Is(err, breaker.ErrOpen) {
				t.Fatalf("a second probe got %v", err)
			}
			abandon(b, cancel)
			lab.Within(t, 20*time.Second, b.counted(breaker.Stats{Ignored: 1, Rejected: 1, Color: breaker.Yellow}))
			_, err := b.Allow(t.Context())
			lab.Must(t, err)
		})
	}
}

func TestSilentProbeIsGoodOnlyIfItIsOpenEnded(t *testing.T) {
	waited := newBench(t)
	waited.client.Force(waited.Breaker, breaker.Yellow)
	ctx, cancel := bounded(t)
	defer cancel()
	stream := waited.open(ctx)

	watch := newBench(t, anySlowCall)
	watch.client.Force(watch.Breaker, breaker.Yellow)
	watch.open(t.Context())
	watch.client.Advance(time.Second)
	lab.Eventually(t, func() error { return lab.Equal("color", watch.Color(), breaker.Green) })

	// This one was opened first, so it has been silent for longer.
	waited.want(breaker.Stats{Color: breaker.Yellow})
	_ = exchange(stream, codes.Unavailable)
	waited.want(breaker.Stats{Failures: 1, Color: breaker.Red})
}

func TestStreamFromBeforeATripIsNoProbe(t *testing.T) {
	for _, code := range []codes.Code{codes.OK, codes.Unavailable} {
		b := newBench(t)
		stream := b.open(t.Context())
		b.client.Force(b.Breaker, breaker.Yellow)
		lab.Must(t, lab.Equal("code", status.Code(exchange(stream, code)), code))
		lab.Must(t, lab.Equal("color", b.Color(), breaker.Yellow))
	}
}

func TestPanicWhileOpeningAStreamIsAFailure(t *testing.T) {
	b := newBench(t)
	b.client.Force(b.Breaker, breaker.Yellow)
	defer func() {
		lab.Must(t, lab.Equal("panic", recover(), "boom"))
		b.want(breaker.Stats{Failures: 1, Color: breaker.Red})
	}()
	_, _ = breakergrpc.StreamClientInterceptor(b.pick)(t.Context(), nil, nil, "/a/B",
		func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
			panic("boom")
		})
}
