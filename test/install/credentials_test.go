package install

import (
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// login waits for a namespace's Secret, and returns its URL with its password.
func (s *site) login(t *testing.T, namespace string) string {
	t.Helper()
	var secret corev1.Secret
	lab.Eventually(t, func() error {
		return s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "signalbox-credentials"}, &secret)
	})
	address, err := url.Parse(string(secret.Data[store.EnvURL]))
	lab.Must(t, err)
	address.User = url.UserPassword(address.User.Username(), string(secret.Data[store.EnvPassword]))
	return address.String()
}

func redisAt(t *testing.T, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	lab.Must(t, err)
	rdb := redis.NewClient(options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func says(text func() string, words string) func() error {
	return func() error {
		all := text()
		return lab.Equal(words+" being in "+all, strings.Contains(all, words), true)
	}
}

func (s *site) testCredentials(t *testing.T) {
	s.install(t, chart)
	operator, server, _ := s.startBundled(t)
	addr := server.addrs["redis"]
	admin := redisAt(t, "redis://:"+s.secret(t, namespace, "signalbox-redis", "password")+"@"+addr)
	hasUser := func(namespace string, want bool) {
		t.Helper()
		lab.Eventually(t, func() error {
			users, err := admin.ACLUsers(t.Context()).Result()
			return errors.Join(err, lab.Equal(namespace+" having a user", strings.Contains(strings.Join(users, " "), "signalbox.ns."+namespace), want))
		})
	}
	pod := func(namespace, name string) *lab.Pod {
		return lab.StartPod(t, lab.PodSpec{URL: s.login(t, namespace), Node: namespace, Breaker: name})
	}
	for _, name := range []string{"shop", "billing"} {
		s.Kubectl(t, "create", "namespace", name)
		s.Apply(t, kubelab.Manifest(name, "ledger", quickToTrip))
		t.Cleanup(func() { s.Kubectl(t, "delete", "circuitbreakers", "--all", "--namespace", name) })
		hasUser(name, true)
	}
	owner := pod("shop", "shop/ledger")
	lab.Eventually(t, lab.Sharing(true, owner))

	// A neighbor is refused, runs alone, and says why.
	neighbor := pod("billing", "shop/ledger")
	lab.Eventually(t, says(neighbor.Log.String, "NOPERM"))
	neighbor.Try(lab.ErrDown)
	lab.Must(t, lab.Sharing(false, neighbor)())
	const key = "signalbox:v1:{shop/ledger}:"
	billing := redisAt(t, s.login(t, "billing"))
	refused := func(commands ...[]any) {
		t.Helper()
		for _, command := range commands {
			wantError(t, billing.Do(t.Context(), command...).Err(), "NOPERM")
		}
	}
	forgeLock := []any{"HSET", key + "config", "body", "{}"}
	refused(forgeLock, []any{"HGET", key + "config", "body"}, []any{"HSET", key + "state", "body", "{}"},
		[]any{"SUBSCRIBE", key + "pods"}, []any{"PSUBSCRIBE", "*"}, []any{"PUBLISH", key + "pods", "config"},
		[]any{"HSET", "signalbox:v1:{billing/ledger}:config", "body", "{}"}, []any{"SCAN", 0}, []any{"ACL", "LIST"})
	lab.Must(t, lab.Equal("trips", s.Await(t, "shop", "ledger", hasOneClient).Status.Trips, 0))

	// Sharing reaches a running pod, and a namespace that comes later. It gives no say in the config.
	share := func(namespaces string) {
		s.Kubectl(t, "patch", "cb", "ledger", "--namespace", "shop", "--type=merge", "--patch", "spec: {allowedNamespaces: "+namespaces+"}")
	}
	share("[billing, later]")
	lab.Eventually(t, lab.Sharing(true, neighbor))
	refused(forgeLock)
	s.Kubectl(t, "create", "namespace", "later")
	guest := pod("later", "shop/ledger")
	lab.Eventually(t, lab.Sharing(true, guest))
	lab.Eventually(t, func() error {
		for _, p := range []*lab.Pod{guest, neighbor} {
			p.Try(lab.ErrDown)
		}
		return lab.All(breaker.Red, owner)()
	})
	s.Await(t, "shop", "ledger", kubelab.HasColor(v1alpha1.ColorRed))
	share("[later]")
	lab.Eventually(t, lab.Sharing(false, neighbor))
	refused([]any{"HGET", key + "state", "body"}, []any{"SUBSCRIBE", key + "pods"})

	// Users outlive Redis and the operator, and one whose namespace went meanwhile does not.
	server.Kill()
	s.startRedis(t, addr)
	hasUser("later", true)
	login := s.login(t, "shop")
	s.stopOperator(t, operator)
	s.Kubectl(t, "delete", "namespace", "later", "--wait=false")
	operator = s.startOperator(t, "signalbox-redis."+namespace+".svc:6379", addr)
	hasUser("later", false)
	hasUser("shop", true)
	lab.Must(t, lab.Equal("the login being kept", s.login(t, "shop") == login, true))
	lab.Eventually(t, pod("shop", "shop/ledger").Rejects)

	// Deleting a Secret changes its password, and ends the old connections.
	s.Kubectl(t, "delete", "secret", "signalbox-credentials", "--namespace", "billing")
	lab.Eventually(t, func() error { return lab.Equal("the old login working", billing.Ping(t.Context()).Err() == nil, false) })
	lab.Eventually(t, lab.Sharing(true, pod("billing", "billing/ledger")))

	// A Secret of that name that is someone else's is left alone.
	s.Kubectl(t, "label", "secret", "signalbox-credentials", "--namespace", "billing", "app.kubernetes.io/managed-by-")
	lab.Eventually(t, says(func() string { return s.Kubectl(t, "events", "--namespace", "billing") }, "is not the operator's"))
	hasUser("billing", false)

	password := s.secret(t, "shop", "signalbox-credentials", store.EnvPassword)
	if log := operator.Output.String(); strings.Contains(log, password) || strings.Contains(log, "forbidden") {
		t.Errorf("the operator has logged a password, or lacks a permission:\n%s", log)
	}
}

// testOwnRedisUsers opts in, under the documented ACL and a private CA.
func (s *site) testOwnRedisUsers(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	lab.Must(t, err)
	dir, addr := t.TempDir(), lab.FreeAddr(t)
	certFile, keyFile := writeFile(t, filepath.Join(dir, "ca.crt"), string(certificate)), writeFile(t, filepath.Join(dir, "key"), string(key))
	_, port, _ := net.SplitHostPort(addr)
	server := lab.StartRedis(t, "--requirepass", "admin", "--tls-port", port, "--tls-auth-clients", "no", "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	server.AddDocumentedUser("signalbox")
	server.Do("ACL", "SETUSER", "signalbox", "+acl|setuser", "+acl|deluser", "+acl|users")
	s.Kubectl(t, "create", "secret", "generic", "opted", "--namespace", namespace, "--from-file="+certFile, "--from-literal=password=PASSWORD")
	s.Kubectl(t, "delete", "secret", "signalbox-credentials", "--ignore-not-found")

	notes := s.install(t, chart, "--set", "redis.url=rediss://signalbox@"+addr+",redis.passwordSecret.name=opted,redis.caSecret.name=opted,redis.manageUsers=true")
	s.startOperator(t)
	s.Apply(t, kubelab.Manifest("default", "payments", quickToTrip))
	s.tripByTheNotes(t, notes)
	lab.Must(t, server.Says("user=signalbox.ns.default", "CLIENT", "LIST")())
}
