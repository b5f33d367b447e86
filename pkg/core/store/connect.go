package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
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
	EnvCA           = "SIGNALBOX_REDIS_CA"
	EnvCertFile     = "SIGNALBOX_REDIS_CERT_FILE"
	EnvKeyFile      = "SIGNALBOX_REDIS_KEY_FILE"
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
	// PasswordFunc replaces all three. It is called for each new connection.
	PasswordFunc func() (string, error)
	// CA is the PEM certificates to trust instead of the system's, and CAFile a
	// file of them that replaces it.
	CA, CAFile string
	// CertFile and KeyFile hold a client certificate and its key, as PEM. They are
	// read for each new connection. With no KeyFile, CertFile holds both.
	CertFile, KeyFile string
}

// EndpointFromEnv reads an Endpoint from the environment.
func EndpointFromEnv() Endpoint {
	return Endpoint{
		URL: os.Getenv(EnvURL), Password: os.Getenv(EnvPassword), PasswordFile: os.Getenv(EnvPasswordFile),
		CA: os.Getenv(EnvCA), CAFile: os.Getenv(EnvCAFile), CertFile: os.Getenv(EnvCertFile), KeyFile: os.Getenv(EnvKeyFile),
	}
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
	if e.CA+e.CAFile+e.CertFile+e.KeyFile != "" && scheme != "rediss" {
		return nil, badURL("a CA or a client certificate is set, but the scheme does not use TLS")
	}
	u.Scheme = scheme
	switch topology {
	case "":
		return e.single(u.String())
	case "cluster":
		return e.cluster(u.String())
	case "sentinel":
		return e.sentinel(u)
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

func tune(o *redis.Options) {
	o.ContextTimeoutEnabled, o.ReadTimeout, o.MaxRetries = true, cmp.Or(o.ReadTimeout, Timeout), cmp.Or(o.MaxRetries, resends)
	o.PipelinePoolSize, o.DisableIdentity, o.MaintNotificationsConfig = -1, true, noMaintenanceNotices()
}

func (e Endpoint) single(address string) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, badURL(err.Error())
	}
	if o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	o.Dialer = quiet(dialer{o.TLSConfig}.dial)
	tune(o)
	return redis.NewClient(o), nil
}

func (e Endpoint) cluster(address string) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, badURL(err.Error())
	}
	if o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	o.Dialer = quiet(dialer{o.TLSConfig}.dial)
	o.ContextTimeoutEnabled, o.ReadTimeout = true, cmp.Or(o.ReadTimeout, Timeout)
	o.PipelinePoolSize, o.DisableIdentity, o.MaintNotificationsConfig = -1, true, noMaintenanceNotices()
	return redis.NewClusterClient(o), nil
}

func (e Endpoint) sentinel(u *url.URL) (redis.UniversalClient, error) {
	group, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, badURL(err.Error())
	}
	if group.MasterName == "" {
		return nil, badURL("a Sentinel URL needs ?master_name=")
	}
	query := u.Query()
	for _, taken := range []string{"master_name", "addr", "username", "password"} {
		query.Del(taken)
	}
	u.RawQuery = query.Encode()
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, badURL(err.Error())
	}
	// One login serves the sentinels and the servers, unless the query gives the
	// servers their own.
	if group.Username != "" || group.Password != "" {
		o.Username, o.Password = group.Username, group.Password
	}
	if o.CredentialsProviderContext, err = e.secure(o.TLSConfig, o.Username, o.Password); err != nil {
		return nil, err
	}
	if group.SentinelPassword == "" {
		if _, group.SentinelPassword, err = o.CredentialsProviderContext(context.Background()); err != nil {
			return nil, err
		}
	}
	tune(o)
	return newSentinelClient(o, dialer{o.TLSConfig}, group.MasterName, group.SentinelAddrs, group.SentinelUsername, group.SentinelPassword), nil
}

type loginFunc = func(context.Context) (user, password string, err error)

// secure applies the certificates and the password, and checks that their files
// are there.
func (e Endpoint) secure(config *tls.Config, user, urlPassword string) (loginFunc, error) {
	if err := e.addCertificates(config); err != nil {
		return nil, err
	}
	if e.PasswordFunc != nil {
		return func(context.Context) (string, string, error) {
			password, err := e.PasswordFunc()
			return user, password, err
		}, nil
	}
	login := func(context.Context) (string, string, error) {
		if e.PasswordFile == "" {
			return user, cmp.Or(e.Password, urlPassword), nil
		}
		password, err := readSecret("password", e.PasswordFile)
		return user, strings.TrimRight(string(password), "\r\n"), err
	}
	_, _, err := login(context.Background())
	return login, err
}

// readSecret leaves the path out of its error: it may be the secret itself, put
// in the wrong variable.
func readSecret(what, path string) ([]byte, error) {
	content, err := os.ReadFile(path) //nolint:gosec // the path is a setting
	if err != nil {
		return nil, fmt.Errorf("reading the Redis %s file: %w", what, errors.Unwrap(err))
	}
	return content, nil
}

// TrustedCAs returns the PEM certificates to trust, or "" for the system's.
func (e Endpoint) TrustedCAs() (string, error) {
	if e.CAFile == "" {
		return e.CA, nil
	}
	pem, err := os.ReadFile(e.CAFile)
	if err != nil {
		return "", fmt.Errorf("reading the Redis CA file: %w", err)
	}
	return string(pem), nil
}

func (e Endpoint) addCertificates(config *tls.Config) error {
	if e.CA != "" || e.CAFile != "" {
		pem, err := e.TrustedCAs()
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return errors.New("the Redis CA holds no PEM certificate")
		}
	}
	if e.CertFile == "" && e.KeyFile == "" {
		return nil
	}
	if e.CertFile == "" {
		return errors.New("a Redis client key is set with no certificate; set " + EnvCertFile)
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return e.clientCertificate() }
	_, err := e.clientCertificate()
	return err
}

func (e Endpoint) clientCertificate() (*tls.Certificate, error) {
	certificate, err := readSecret("client certificate", e.CertFile)
	if err != nil {
		return nil, err
	}
	key, err := readSecret("client key", cmp.Or(e.KeyFile, e.CertFile))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("the Redis client certificate: %w", err)
	}
	return &pair, nil
}
