package proxy_test

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/sidecar"
)

// startInProcess runs a proxy whose heap the test can measure, and returns its address.
func startInProcess(t *testing.T, args ...string) string {
	t.Setenv("SIGNALBOX_REDIS_URL", "")
	t.Setenv("POD_NAMESPACE", "default")
	addr := lab.FreeAddr(t)
	config, err := sidecar.ParseFlags(append(args, "--listen", addr, "--drain-timeout", "0"), io.Discard)
	lab.Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- sidecar.Run(ctx, config, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() {
		stop()
		lab.Must(t, <-stopped)
	})
	lab.Eventually(t, func() error {
		_, err := lab.Get("http://"+addr+"/_signalbox/healthz", "", nil)
		return err
	})
	return addr
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // a pool's buffers outlive one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestOnlySoManySlowDownloadsHoldALargeBuffer(t *testing.T) {
	const allowed, large = 64, 512 << 10
	addr := startInProcess(t, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", r.URL.RawQuery)
		_, _ = io.WriteString(w, "a")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}).URL)
	var open []*wire
	// heapEach begins some downloads, and returns what each adds, the mock server's share included.
	heapEach := func(length string) int {
		before := liveHeap()
		for range allowed {
			w := dial(t, addr, "GET /pay?"+length+" HTTP/1.1\r\nHost: x\r\n\r\n")
			response, err := http.ReadResponse(w.reader, nil) //nolint:bodyclose // it would wait for the rest
			lab.Must(t, err)
			_, err = response.Body.Read(make([]byte, 1))
			lab.Must(t, err)
			open = append(open, w)
		}
		return (liveHeap() - before) / allowed
	}
	if each := heapEach("40000"); each < large {
		t.Errorf("each of the first downloads holds %d bytes, which is no large buffer", each)
	}
	if each := heapEach("1000000"); each > large/4 {
		t.Errorf("each further download holds %d bytes", each)
	}

	held := liveHeap()
	for _, w := range open {
		lab.Must(t, w.Close())
	}
	lab.Eventually(t, func() error { return lab.Equal("the buffers being freed", liveHeap() < held-allowed*large, true) })
	if each := heapEach("1000000"); each < large {
		t.Errorf("once the others have ended, a download holds %d bytes, which is no large buffer", each)
	}
}

// The window is what an upstream may send that a slow caller has not taken.
func TestAnHTTP2UpstreamIsGivenAWindowOfOneMiB(t *testing.T) {
	t.Parallel()
	windows := make(chan uint32, 100)
	upstream := httptest.NewUnstartedServer(nil)
	upstream.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		frame, _ := http2.NewFramer(nil, conn).ReadFrame()
		if settings, ok := frame.(*http2.SettingsFrame); ok {
			window, _ := settings.Value(http2.SettingInitialWindowSize)
			windows <- window
		}
	}}
	ca := startTLS(t, upstream)
	s, client := startGRPC(t, never, upstream.URL+",ca="+ca)
	s.get("/pay")
	want(t, "the window of a download", await(t, "the settings", windows), 1<<20)
	_ = unary(t.Context(), client, codes.OK, "")
	want(t, "the window of a gRPC call", await(t, "the settings", windows), 1<<20)
}
