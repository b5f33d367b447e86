package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The environment variables that both the library and the operator read.
const (
	EnvURL          = "SIGNALBOX_REDIS_URL"
	EnvPassword     = "SIGNALBOX_REDIS_PASSWORD"      //nolint:gosec // a variable's name
	EnvPasswordFile = "SIGNALBOX_REDIS_PASSWORD_FILE" //nolint:gosec // a variable's name
	EnvCAFile       = "SIGNALBOX_REDIS_CA_FILE"
	EnvKeyPrefix    = "SIGNALBOX_KEY_PREFIX"
)

const urlForm = "it looks like redis://user:password@host:6379/0; " +
	"the scheme is redis, or rediss for TLS, and may end in +cluster or +sentinel"

// Endpoint says how to reach Redis.
type Endpoint struct {
	URL string
	// Password replaces the one in the URL.
	Password string
	// PasswordFile replaces both. It is read for each new connection, so a
	// rotated Secret takes effect with no restart.
	PasswordFile string
	// CAFile holds the PEM certificates to trust instead of the system's.
	CAFile string
}

// EndpointFromEnv reads an Endpoint from the environment.
func EndpointFromEnv() Endpoint {
	return Endpoint{os.Getenv(EnvURL), os.Getenv(EnvPassword), os.Getenv(EnvPasswordFile), os.Getenv(EnvCAFile)}
}

// Connect returns a client for a single Redis, a Cluster or a Sentinel group,
// as the URL's scheme says. It does not wait for Redis. No error that it
// returns holds a part of the URL that could be a password.
func (e Endpoint) Connect() (redis.UniversalClient, error) {
	u, err := url.Parse(strings.TrimSpace(e.URL))
	// An @ after the host means that a password has spilled into what errors repeat.
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return nil, badURL("it does not parse (percent-encode any / ? # @ or % in a password)")
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	if scheme != "redis" && scheme != "rediss" {
		return nil, badURL("its scheme is missing or unknown")
	}
	if u.Hostname() == "" {
		return nil, badURL("it has no host")
	}
	if e.CAFile != "" && scheme != "rediss" {
		return nil, badURL("a CA file is set, but the scheme does not use TLS")
	}
	u.Scheme = scheme
	switch topology {
	case "":
		return e.single(u.String())
	case "cluster":
		return e.cluster(u.String())
	case "sentinel":
		return e.sentinel(u.String())
	}
	return nil, badURL("its scheme is unknown")
}

func badURL(why string) error { return fmt.Errorf("bad Redis URL: %s; %s", why, urlForm) }

// Signalbox retries by itself, with backoff and a fresh report, so one resend
// is enough: it covers a pooled connection that has gone stale.
const resends = 1

// Managed services' maintenance notices would cost every connection a command.
func noMaintenanceNotices() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (e Endpoint) single(address string) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, badURL(err.Error())
	}
	if o.Dialer, o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.ReadTimeout, o.MaxRetries = true, cmp.Or(o.ReadTimeout, Timeout), cmp.Or(o.MaxRetries, resends)
	o.PipelinePoolSize, o.DisableIdentity, o.MaintNotificationsConfig = -1, true, noMaintenanceNotices()
	return redis.NewClient(o), nil
}

func (e Endpoint) cluster(address string) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, badURL(err.Error())
	}
	if o.Dialer, o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.ReadTimeout = true, cmp.Or(o.ReadTimeout, Timeout)
	o.PipelinePoolSize, o.DisableIdentity, o.MaintNotificationsConfig = -1, true, noMaintenanceNotices()
	return redis.NewClusterClient(o), nil
}

func (e Endpoint) sentinel(address string) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(address)
	if err != nil {
		return nil, badURL(err.Error())
	}
	if o.MasterName == "" {
		return nil, badURL("a Sentinel URL needs ?master_name=")
	}
	// One login serves the sentinels and the servers, unless the query gives the
	// servers their own.
	if o.Username == "" && o.Password == "" {
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	}
	if o.Dialer, o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	if o.SentinelPassword == "" {
		if _, o.SentinelPassword, err = o.CredentialsProviderContext(context.Background()); err != nil {
			return nil, err
		}
	}
	o.ContextTimeoutEnabled, o.ReadTimeout, o.MaxRetries = true, cmp.Or(o.ReadTimeout, Timeout), cmp.Or(o.MaxRetries, resends)
	o.PipelinePoolSize, o.DisableIdentity = -1, true
	return redis.NewFailoverClient(o), nil
}

type (
	dialFunc  = func(ctx context.Context, network, address string) (net.Conn, error)
	loginFunc = func(context.Context) (user, password string, err error)
)

// secure applies the CA and the password, and checks that their files are there.
func (e Endpoint) secure(config *tls.Config, user, urlPassword string) (dialFunc, loginFunc, error) {
	if e.CAFile != "" {
		pem, err := os.ReadFile(e.CAFile)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the Redis CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, nil, errors.New("the Redis CA file holds no PEM certificate")
		}
	}
	login := func(context.Context) (string, string, error) {
		if e.PasswordFile == "" {
			return user, cmp.Or(e.Password, urlPassword), nil
		}
		password, err := os.ReadFile(e.PasswordFile)
		if err != nil {
			// The path is left out: it may be a password put in the wrong variable.
			return "", "", fmt.Errorf("reading the Redis password file: %w", errors.Unwrap(err))
		}
		return user, strings.TrimRight(string(password), "\r\n"), nil
	}
	_, _, err := login(context.Background())
	return quietDialer(config), login, err
}
