package sidecar

import (
	"cmp"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// Config is the command line.
type Config struct {
	Listen, MetricsListen   string
	Routes                  []Route
	MaxPermits, MaxBreakers int
	DrainTimeout            time.Duration
	LogLevel                slog.Level
	Version                 bool
}

// Route is one --route.
type Route struct {
	// Name is the first segment of the paths that take the route.
	Name     string
	Upstream *url.URL
	Breaker  string
	// KeyHeader names the header that holds a request's key, if any does.
	KeyHeader string
	// Listen is the address of the route's own listener, if it has one.
	Listen string
	// Timeout limits the wait for a response's headers. Zero is no limit.
	Timeout time.Duration
	// CAs is nil for the system's.
	CAs *x509.CertPool
}

const routeUsage = `forward /NAME/... to URL through the breaker NAME. May be repeated. The form is
` + "`NAME=URL[,OPTION=VALUE...]`" + `, and the options are:
  timeout=2s           fail a call whose response has not begun by then
  breaker=shop/ledger  use this breaker in place of NAME
  key-header=X-Tenant  keep a circuit for each value of this header
  ca=/path/ca.crt      trust these CAs in place of the public ones
  listen=HOST:PORT     also serve the route there with no /NAME, as gRPC needs`

// ParseFlags reads the command line. For --help it writes to help, and returns flag.ErrHelp.
func ParseFlags(args []string, help io.Writer) (*Config, error) {
	var (
		c      Config
		routes []string
	)
	flags := flag.NewFlagSet("signalbox-proxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&c.Listen, "listen", "127.0.0.1:7480", "`address` of the routes and the API")
	flags.StringVar(&c.MetricsListen, "metrics-listen", "", "`address` that serves only /healthz and /metrics, for the kubelet and Prometheus")
	// Routes are parsed afterwards, since package flag quotes a bad value, password and all.
	flags.Func("route", routeUsage, func(route string) error { routes = append(routes, route); return nil })
	flags.IntVar(&c.MaxPermits, "max-permits", 10_000, "most permits that may be out at once")
	flags.IntVar(&c.MaxBreakers, "max-breakers", 100, "most breakers that the API may open, beside those of the routes")
	flags.DurationVar(&c.DrainTimeout, "drain-timeout", 20*time.Second, "longest wait for calls under way after SIGTERM")
	flags.TextVar(&c.LogLevel, "log-level", slog.LevelInfo, "`level` of the log: debug, info, warn or error")
	flags.BoolVar(&c.Version, "version", false, "print the version")
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			flags.SetOutput(help)
			flags.Usage()
			_, _ = fmt.Fprintln(help, "Redis and the pod's identity come from the library's environment, such as "+store.EnvURL+".")
		}
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("argument %d belongs to no flag; each route needs a --route of its own", len(args)-flags.NArg()+1)
	}
	for i, text := range routes {
		route, err := parseRoute(text)
		if err != nil && route.Name == "" {
			return nil, fmt.Errorf("--route number %d: %w", i+1, err)
		} else if err != nil {
			return nil, fmt.Errorf("--route %s: %w", route.Name, err)
		}
		if slices.ContainsFunc(c.Routes, func(other Route) bool { return other.Name == route.Name }) {
			return nil, fmt.Errorf("--route %s is given twice", route.Name)
		}
		c.Routes = append(c.Routes, route)
	}
	return &c, c.check()
}

func (c *Config) check() error {
	switch {
	case c.MaxPermits < 1:
		return errors.New("--max-permits must be at least 1")
	case c.MaxBreakers < 0:
		return errors.New("--max-breakers must not be negative")
	case c.DrainTimeout < 0:
		return errors.New("--drain-timeout must not be negative")
	}
	if err := checkAddress(c.Listen); err != nil {
		return fmt.Errorf("--listen %w", err)
	}
	if err := checkAddress(c.MetricsListen); err != nil && c.MetricsListen != "" {
		return fmt.Errorf("--metrics-listen %w", err)
	}
	own := []string{c.Listen}
	for _, route := range c.Routes {
		if route.Listen != "" {
			own = append(own, route.Listen)
		}
	}
	for _, route := range c.Routes {
		if slices.ContainsFunc(own, route.leadsTo) {
			return fmt.Errorf("--route %s: its URL is the proxy's own address", route.Name)
		}
	}
	return nil
}

// leadsTo reports whether a route's URL names a listener's address. It looks up no name.
func (r *Route) leadsTo(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	upstreamPort := cmp.Or(r.Upstream.Port(), map[string]string{"http": "80", "https": "443"}[r.Upstream.Scheme])
	return strings.TrimLeft(port, "0") == strings.TrimLeft(upstreamPort, "0") && canonicalHost(host) == canonicalHost(r.Upstream.Hostname())
}

// canonicalHost gives every loopback and wildcard host the same name.
func canonicalHost(host string) string {
	if ip := net.ParseIP(host); host == "" || ip.IsLoopback() || ip.IsUnspecified() {
		return "localhost"
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func checkAddress(address string) error {
	if _, port, err := net.SplitHostPort(address); err != nil || !isPort(port) {
		return errors.New("must be a host and a port, such as 127.0.0.1:7480")
	}
	return nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// parseRoute gives the route's name with its error, if that much was good. No error
// quotes the URL, which may hold a password.
func parseRoute(text string) (route Route, err error) {
	name, rest, ok := strings.Cut(text, "=")
	if !ok {
		return route, errors.New("must be NAME=URL, such as payments=https://pay.example.com")
	}
	if _, err := store.ParseName("default/"+name, ""); err != nil {
		return route, errors.New("its name must be lower-case letters, digits, '-' and '.', with a letter or digit at each end; " +
			"for a breaker of another namespace, add breaker=NAMESPACE/NAME")
	}
	route.Name, route.Breaker = name, name
	parts := strings.Split(rest, ",")
	if route.Upstream, err = parseUpstream(parts[0]); err != nil {
		return route, err
	}
	var seen []string
	for _, part := range parts[1:] {
		option, value, _ := strings.Cut(part, "=")
		if slices.Contains(seen, option) {
			return route, fmt.Errorf("%s is given twice", option)
		}
		seen = append(seen, option)
		if err := route.set(option, value); err != nil {
			return route, err
		}
	}
	return route, nil
}

func parseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return nil, errors.New("its URL must be http:// or https:// and a host, such as https://pay.example.com")
	case u.User != nil:
		return nil, errors.New("its URL must have no user or password; send them with each request")
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("its URL must have no query or fragment")
	case u.Port() != "" && !isPort(u.Port()):
		return nil, errors.New("its URL's port must be from 1 to 65535")
	}
	return u, nil
}

var (
	headerName = regexp.MustCompile(`^[-\w]{1,100}$`)
	// credentialHeader matches the usual names of headers that hold secrets.
	credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|api[-_]?key|token|secret|password`)
)

func (r *Route) set(option, value string) (err error) {
	switch option {
	case "timeout":
		if r.Timeout, err = time.ParseDuration(value); err != nil || r.Timeout <= 0 {
			return errors.New("timeout must be a positive duration, such as 2s or 500ms")
		}
	case "breaker":
		if _, err := store.ParseName(value, "default"); err != nil {
			return fmt.Errorf("breaker: %w", err)
		}
		r.Breaker = value
	case "listen":
		if err := checkAddress(value); err != nil {
			return fmt.Errorf("listen %w", err)
		}
		r.Listen = value
	case "key-header":
		if r.KeyHeader = http.CanonicalHeaderKey(value); !headerName.MatchString(value) || r.KeyHeader == "Host" {
			return errors.New("key-header must be the name of a header other than Host, such as X-Tenant")
		} else if credentialHeader.MatchString(value) {
			return fmt.Errorf("key-header %s looks like a credential, and keys are shown in status", r.KeyHeader)
		}
	case "ca":
		if r.Upstream.Scheme != "https" {
			return errors.New("ca needs an https:// URL")
		}
		content, err := os.ReadFile(value) //nolint:gosec // the path is the administrator's
		if err != nil {
			return fmt.Errorf("ca: %w", err)
		}
		if r.CAs = x509.NewCertPool(); !r.CAs.AppendCertsFromPEM(content) {
			return fmt.Errorf("ca: %s holds no PEM certificate", value)
		}
	default:
		return fmt.Errorf("there is no option %.20q; the options are timeout, breaker, key-header, ca and listen", option)
	}
	return nil
}
