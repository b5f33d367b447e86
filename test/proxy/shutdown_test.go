package proxy_test

import (
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// stop sends SIGTERM, and waits until the proxy says that it is stopping.
func (s *site) stop(monitor string) {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	lab.Eventually(s.t, func() error {
		status := dial(s.t, monitor, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").answer().status
		return lab.Equal("the health", status, http.StatusServiceUnavailable)
	})
}

func TestShutdownFinishesCallsAndReportsThem(t *testing.T) {
	t.Parallel()
	arrived, release, monitor := make(chan struct{}, 1), make(chan struct{}), lab.FreeAddr(t)
	s := start(t, never, "--metrics-listen", monitor, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
			_, _ = io.WriteString(w, "done")
		case <-r.Context().Done():
		}
	}).URL)
	slow, permit := dial(t, s.Addr, "GET /pay HTTP/1.1\r\nHost: x\r\n\r\n"), s.permit(pay)
	await(t, "the call", arrived)

	s.stop(monitor)
	wantError(t, s.ask(pay), http.StatusServiceUnavailable, "Stopping")
	s.report(permit, failed)
	awaitClosed(t, s.Addr)
	close(release)
	want(t, "the answer", slow.answer().body, "done")
	want(t, "the exit code", s.ExitCode(), 0)
	s.resource.AwaitCalls(1, 1)
	s.resource.AwaitClients(0)
}

func awaitClosed(t *testing.T, addr string) {
	t.Helper()
	lab.Eventually(t, func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_ = conn.Close()
		}
		return lab.Equal("accepting connections", err == nil, false)
	})
}

func TestShutdownWaitsForAWebSocket(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--drain-timeout", "1h", "--route", "pay="+serve(t, echoSocket.ServeHTTP).URL)
	t.Run("while it is open", func(t *testing.T) {
		echo := openSocket(t, s, "/pay")
		s.Signal(syscall.SIGTERM)
		awaitClosed(t, s.Addr)
		lab.Consistently(t, time.Second/4, func() error { echo("still here"); return nil })
	})
	await(t, "the exit", s.Exited())
	want(t, "the exit code", s.ExitCode(), 0)
}

func TestShutdownWaitsForAGRPCStream(t *testing.T) {
	t.Parallel()
	_, upstream := serveGRPC(t)
	own := lab.FreeAddr(t)
	s := start(t, never, "--drain-timeout", "1h", "--route", "pay=http://"+upstream+",listen="+own)
	stream, err := connect(t, own).FullDuplexCall(t.Context())
	lab.Must(t, err)
	echo := func() error {
		lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{}))
		_, err := stream.Recv()
		return err
	}
	lab.Must(t, echo())
	s.Signal(syscall.SIGTERM)
	awaitClosed(t, own)
	lab.Consistently(t, time.Second/4, echo)
	lab.Must(t, stream.CloseSend())
	_, err = stream.Recv()
	want(t, "the stream's end", err, io.EOF)
	await(t, "the exit", s.Exited())
	s.resource.AwaitCalls(1, 0)
}

func TestCallsCutOffByTheDrainTimeoutAreNoFailures(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{}, 1)
	s := start(t, inARow(1), "--drain-timeout", "200ms", "--route", "pay="+serve(t, misbehave(arrived)).URL)
	s.get("/pay/200")
	s.permit(pay)
	hung := dial(t, s.Addr, "GET /pay/wait HTTP/1.1\r\nHost: x\r\n\r\n")
	await(t, "the call", arrived)
	s.Signal(syscall.SIGTERM)
	want(t, "what the caller gets", hung.rest(), "")
	want(t, "the exit code", s.ExitCode(), 0)
	wantIn(t, s.Output.String(), "--drain-timeout has passed")
	s.resource.AwaitCalls(1, 0)
}

func TestTheProxyServesWithoutRedis(t *testing.T) {
	t.Parallel()
	p := lab.StartSidecar(t, program(t), "redis://"+lab.FreeAddr(t), nil, "--route", "pay="+serve(t, echoTarget).URL)
	s := &site{Sidecar: p, t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	want(t, "the answer", s.get("/pay/x").body, "/x")
	wantIn(t, s.api(http.MethodGet, "/v1/breakers/pay", "").body, `"shared":false`)
}
