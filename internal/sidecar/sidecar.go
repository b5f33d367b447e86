// Package sidecar is signalbox-proxy: routes that forward HTTP and gRPC through
// breakers, and an API of permits for every other call. What counts as a failure
// is left to the library's adapters. It imports nothing of Kubernetes.
package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/version"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const (
	// apiPrefix begins the paths that the proxy answers itself. No route's name has a '_'.
	apiPrefix = "/_signalbox"

	headerTimeout  = 5 * time.Second
	maxHeaderBytes = 64 << 10
	// idleTimeout is longer than clients keep a connection, so that they are the ones to close it.
	idleTimeout = 15 * time.Minute
	// reportWait is how long a shutdown waits for the outcomes of permits. It is short,
	// since a native sidecar is stopped only when the programs that held them have gone.
	reportWait = 2 * time.Second
)

// sidecar is a running proxy.
type sidecar struct {
	client  *breaker.Client
	routes  map[string]*route
	permits *permits
	metrics *metrics
	api     http.Handler

	// serving counts requests. http.Server's Shutdown would not wait for WebSockets.
	serving  atomic.Int64
	stopping atomic.Bool
}

// Run serves until ctx ends. It then lets the calls under way finish, and sends
// their counts to Redis.
func Run(ctx context.Context, config *Config, logger *slog.Logger) error {
	client, err := breaker.New(breaker.WithLogger(logger))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	s, err := newSidecar(ctx, client, config)
	if err != nil {
		return err
	}
	endpoints := s.endpoints(config)
	for _, e := range endpoints {
		if e.listener, err = net.Listen("tcp", e.address); err != nil {
			return fmt.Errorf("%s: %w", e.flag, err)
		}
		defer func() { _ = e.listener.Close() }()
	}

	requests, cancelRequests := context.WithCancel(context.Background())
	defer cancelRequests()
	failed := make(chan error, len(endpoints))
	for _, e := range endpoints {
		e.server = s.newServer(requests, e, logger)
		go func() { failed <- e.server.Serve(lingeringListener{e.listener.(*net.TCPListener)}) }()
		if e.forwards && !e.listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			logger.Warn("this listener is not on loopback, and whoever reaches it can use its routes and trip their breakers", "flag", e.flag)
		}
	}
	logger.Info("serving", "address", config.Listen, "routes", len(config.Routes), "version", version.Version)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	logger.Info("draining", "requests", s.serving.Load(), "permits", s.permits.count())
	if !s.drain(endpoints, config.DrainTimeout) {
		logger.Warn("--drain-timeout has passed, so the remaining requests are cut off", "requests", s.serving.Load())
	}
	cancelRequests() // first, so that no breaker takes a request that is cut off for a failure
	for _, e := range endpoints {
		_ = e.server.Close()
	}
	await(time.Now().Add(time.Second), s.idle)
	s.permits.abandon()
	return err
}

// newSidecar opens the routes' breakers, so that a pod which starts during Red rejects its first call.
func newSidecar(ctx context.Context, client *breaker.Client, config *Config) (*sidecar, error) {
	s := &sidecar{client: client, routes: make(map[string]*route), permits: newPermits(config.MaxPermits)}
	s.metrics = newMetrics(client, s.permits)
	// Each may wait a second for Redis, so they are opened together.
	breakers, errs := make([]*breaker.Breaker, len(config.Routes)), make([]error, len(config.Routes))
	var opening sync.WaitGroup
	for i, r := range config.Routes {
		opening.Go(func() {
			breakers[i], errs[i] = client.Breaker(ctx, r.Breaker, breaker.WithClassifier(failIfUnanswered))
		})
	}
	opening.Wait()
	for i, r := range config.Routes {
		if errs[i] != nil {
			return nil, fmt.Errorf("--route %s: %w", r.Name, errs[i])
		}
		s.routes[r.Name] = newRoute(r, breakers[i], s.metrics)
	}
	s.api = newAPI(s, config)
	return s, nil
}

// endpoint is an address that the proxy serves.
type endpoint struct {
	flag, address string
	handler       http.HandlerFunc
	// forwards is false for the one that has only health and metrics.
	forwards bool

	listener net.Listener
	server   *http.Server
}

func (s *sidecar) endpoints(config *Config) []*endpoint {
	all := []*endpoint{{flag: "--listen", address: config.Listen, handler: s.dispatch, forwards: true}}
	for _, r := range config.Routes {
		if route := s.routes[r.Name]; r.Listen != "" {
			whole := func(w http.ResponseWriter, r *http.Request) { route.forward(w, r, "") }
			all = append(all, &endpoint{flag: "--route " + r.Name + ": listen", address: r.Listen, handler: whole, forwards: true})
		}
	}
	if config.MetricsListen != "" {
		all = append(all, &endpoint{flag: "--metrics-listen", address: config.MetricsListen, handler: s.monitoring("").ServeHTTP})
	}
	return all
}

func (s *sidecar) newServer(requests context.Context, e *endpoint, logger *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(e.forwards)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.serving.Add(1)
			defer s.serving.Add(-1)
			// A client that takes this for a forward proxy names a host, and means to reach it.
			if r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") {
				s.metrics.refuse(w, r, badRequest.because("this is no forward proxy: ask for a path, such as /ROUTE/v1/orders"))
				return
			}
			e.handler(w, r)
		}),
		Protocols: &protocols,
		// A gRPC client puts all its calls on one connection, and one stalled upload must not stop the rest.
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 10_000, MaxReceiveBufferPerStream: 256 << 10, MaxReceiveBufferPerConnection: 4<<20 - 1},
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnContext:       withConn,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelError),
	}
	if !e.forwards { // it faces the cluster, and has no uploads or streams
		server.ReadTimeout, server.WriteTimeout, server.IdleTimeout = headerTimeout, 30*time.Second, 2*time.Minute
	}
	return server
}

// dispatch gives a request to the route that its first segment names, or to the API.
func (s *sidecar) dispatch(w http.ResponseWriter, r *http.Request) {
	prefix := r.RequestURI
	if end := strings.IndexAny(prefix[1:], "/?"); end >= 0 {
		prefix = prefix[:1+end]
	}
	switch route := s.routes[prefix[1:]]; {
	case route != nil:
		route.forward(w, r, prefix)
	case prefix == apiPrefix:
		s.api.ServeHTTP(w, r)
	case isGRPC(r):
		s.metrics.refuse(w, r, noRoute.because("gRPC needs a listener of its own: add listen=HOST:PORT to its route"))
	default:
		s.metrics.refuse(w, r, noRoute.because("the path must begin with the name of a --route"))
	}
}

// drain stops new work, and reports whether all requests ended in time.
func (s *sidecar) drain(endpoints []*endpoint, timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	s.stopping.Store(true)
	await(time.Now().Add(min(reportWait, timeout)), func() bool { return s.permits.count() == 0 })

	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var closing sync.WaitGroup
	for _, e := range endpoints {
		if e.forwards {
			closing.Go(func() { _ = e.server.Shutdown(ctx) })
		}
	}
	closing.Wait()
	return await(deadline, s.idle)
}

func (s *sidecar) idle() bool { return s.serving.Load() == 0 }

func await(deadline time.Time, done func() bool) bool {
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}
