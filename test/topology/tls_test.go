package topology_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// identity is a certificate for one host, followed by its CA's, and its key.
type identity struct{ pem, certFile, keyFile string }

func newIdentity(t *testing.T, host string) identity {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	lab.Must(t, err)
	return identity{string(certificate), writeFile(t, certificate), writeFile(t, key)}
}

// serve returns a new TLS port, and the arguments that have a server listen on it.
func (i identity) serve(t *testing.T, more ...string) (port string, args []string) {
	_, port, _ = net.SplitHostPort(lab.FreeAddr(t))
	return port, append([]string{"--tls-port", port, "--tls-cert-file", i.certFile, "--tls-key-file", i.keyFile}, more...)
}

// clientCertificate returns the files of one that is its own CA.
func clientCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "workload"}, NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	lab.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	lab.Must(t, err)
	return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func connect(t *testing.T, e store.Endpoint) (ping func() error) {
	t.Helper()
	rdb, err := e.Connect()
	lab.Must(t, err)
	t.Cleanup(func() { _ = rdb.Close() })
	return func() error { return rdb.Ping(t.Context()).Err() }
}

func TestAClientCertificate(t *testing.T) {
	own := newIdentity(t, "127.0.0.1")
	certFile, keyFile := clientCertificate(t)
	port, args := own.serve(t, "--tls-ca-cert-file", certFile)
	server := lab.StartRedis(t, args...)
	lab.Define(t, lab.OpenStore(t, server.URL()), "payments", spec)
	url := "rediss://127.0.0.1:" + port

	if connect(t, store.Endpoint{URL: url, CA: own.pem})() == nil {
		t.Fatal("the server asks for no certificate")
	}
	t.Setenv(store.EnvCA, own.pem)
	t.Setenv(store.EnvCertFile, certFile)
	t.Setenv(store.EnvKeyFile, keyFile)
	goRound(t, startPods(t, url, "payments", 4))
}

func TestPooledConnectionsThatRedisClosedAreNotUsed(t *testing.T) {
	t.Parallel()
	own := newIdentity(t, "127.0.0.1")
	port, args := own.serve(t, "--tls-auth-clients", "no", "--timeout", "1")
	server := lab.StartRedis(t, args...)
	rdb, err := store.Endpoint{URL: "rediss://127.0.0.1:" + port, CA: own.pem}.Connect()
	lab.Must(t, err)
	t.Cleanup(func() { _ = rdb.Close() })
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { rdb.Do(t.Context(), "BLPOP", "nothing", 0.3) })
	}
	callers.Wait()
	lab.Must(t, lab.Equal("pooled connections", rdb.PoolStats().IdleConns, 8))
	lab.Eventually(t, server.Says("connected_clients:1\r", "INFO", "clients"))
	lab.Must(t, rdb.Ping(t.Context()).Err())
}

func TestEachSentinelAndServerIsCheckedAgainstItsOwnName(t *testing.T) {
	t.Parallel()
	byName, byAddress := newIdentity(t, "localhost"), newIdentity(t, "127.0.0.1")
	trusted := byName.pem + byAddress.pem
	for _, c := range []struct {
		// The sentinel is asked as sentinelHost, and names the server as serverHost.
		sentinelHost, serverHost string
		sentinel, server         identity
		works                    bool
	}{
		{"127.0.0.1", "localhost", byAddress, byName, true},
		{"localhost", "127.0.0.1", byName, byAddress, true},
		{"localhost", "127.0.0.1", byName, byName, true},
		{"127.0.0.1", "localhost", byAddress, byAddress, false},
	} {
		serverPort, args := c.server.serve(t, "--tls-auth-clients", "no")
		lab.StartRedis(t, args...)
		config := writeFile(t, fmt.Appendf(nil, "sentinel resolve-hostnames yes\nsentinel announce-hostnames yes\nsentinel monitor main %s %s 1\n", c.serverHost, serverPort))
		port, args := c.sentinel.serve(t, "--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-ca-cert-file", writeFile(t, []byte(trusted)))
		lab.StartRedis(t, slices.Concat([]string{config, "--sentinel"}, args)...)
		err := connect(t, store.Endpoint{URL: "rediss+sentinel://" + c.sentinelHost + ":" + port + "?master_name=main", CA: trusted})()
		var untrusted *tls.CertificateVerificationError
		if c.works && err != nil || !c.works && !errors.As(err, &untrusted) {
			t.Errorf("with a sentinel at %s and a server at %s: %v, want it to work: %v", c.sentinelHost, c.serverHost, err, c.works)
		}
	}
}

// go-redis writes to the standard error that the process began with, so the pod
// is this test, run again.
func TestSentinelsThatAreDownAreOneLine(t *testing.T) {
	t.Parallel()
	const variable = "TOPOLOGY_TEST_SENTINELS"
	if url := os.Getenv(variable); url != "" {
		client, err := breaker.New(breaker.WithRedisURL(url), breaker.WithNode("node-a"))
		lab.Must(t, err)
		_, err = client.Breaker(t.Context(), "payments")
		time.Sleep(3 * time.Second)
		lab.Must(t, errors.Join(err, client.Close()))
		return
	}
	var stderr strings.Builder
	pod := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	pod.Env = append(os.Environ(), variable+"=redis+sentinel://"+lab.FreeAddr(t)+"?master_name=main&addr="+lab.FreeAddr(t))
	pod.Stderr = &stderr
	lab.Must(t, pod.Run())
	if lines := stderr.String(); strings.Count(lines, "\n") != 1 || !strings.Contains(lines, "no sentinel names the primary") {
		t.Errorf("want one line that names the cause, got:\n%s", lines)
	}
}
