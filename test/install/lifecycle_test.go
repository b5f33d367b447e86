package install

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

const quickToTrip = "{trip: {consecutiveFailures: 1}, recovery: {coolOff: 1h}}"

func (s *site) testLifecycle(t *testing.T) {
	// An older release, whose CRD has another short name.
	old := t.TempDir()
	lab.Must(t, os.CopyFS(old, os.DirFS(chart)))
	crd := filepath.Join(old, "files", "crd.yaml")
	writeFile(t, crd, strings.Replace(readFile(t, crd), "- cb\n", "- old\n", 1))
	shortName := func() string {
		return s.Kubectl(t, "get", "crd", "circuitbreakers.signalbox.dev", "--output", "jsonpath={.spec.names.shortNames[0]}")
	}
	notes := s.install(t, old)
	lab.Must(t, lab.Equal("the short name", shortName(), "old"))
	operator, server, route := s.startBundled(t)
	password := s.secret(t, namespace, "signalbox-redis", "password")
	lab.Must(t, lab.Equal("the password holding 128 bits, in base 32", len(password) >= 26, true))
	checkRedis(t, server, password)
	first := s.leader(t)
	standby := s.startOperator(t, route...)
	s.route(t, "signalbox-metrics", operator)
	s.checkBudget(t, operator, server)

	// Admission is on: a pod with one line less is refused.
	lax := operator.DeepCopy()
	lax.Spec.Containers[0].SecurityContext.Capabilities = nil
	wantError(t, s.Client.Create(t.Context(), lax, client.DryRunAll), `violates PodSecurity "restricted`)

	s.Apply(t, kubelab.Manifest("default", "payments", quickToTrip))
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	s.tripByTheNotes(t, notes, route...)

	s.helm(t, "upgrade", "signalbox", chart, "--namespace", namespace)
	lab.Must(t, lab.Equal("the short name", shortName(), "cb"))
	lab.Must(t, lab.Equal("the password being kept", s.secret(t, namespace, "signalbox-redis", "password") == password, true))

	// A rollout ends the leader, and the other replica carries on.
	operator.Signal(syscall.SIGTERM)
	lab.Must(t, lab.Equal("the exit code", operator.ExitCode(), 0))
	s.Kubectl(t, "annotate", "circuitbreaker", "payments", v1alpha1.ResetAnnotation+"=1")
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	lab.Must(t, lab.Equal("a change of leader", s.leader(t) != first, true))
	for _, p := range []*pod{operator, standby, server} {
		lab.Must(t, lab.Equal("the password in the log of "+p.Name, strings.Contains(p.Output.String(), password), false))
	}
	if log := standby.Output.String(); strings.Contains(log, "forbidden") {
		t.Errorf("the operator lacks a permission:\n%s", log)
	}

	_, err := try(s.env(), lab.Tool(t, "helm"), "install", "second", chart)
	wantError(t, err, "cannot be imported into the current release")

	s.helm(t, "uninstall", "signalbox", "--namespace", namespace)
	left := s.Kubectl(t, "get", "deployments,services,secrets,pdb,serviceaccounts,rolebindings,clusterroles,clusterrolebindings,networkpolicies,validatingadmissionpolicies",
		"--namespace", namespace, "--selector", "app.kubernetes.io/managed-by=Helm", "--output", "name")
	lab.Must(t, lab.Equal("what is left", left, ""))
	s.get(t, "default", "payments", new(v1alpha1.CircuitBreaker))

	s.install(t, chart)
	lab.Must(t, lab.Equal("the password being kept", s.secret(t, namespace, "signalbox-redis", "password") == password, true))

	// A password of one's own may end in a newline, and may not be empty.
	s.Kubectl(t, "create", "secret", "generic", "own", "--namespace", namespace, "--from-literal=typed=two words\n", "--from-literal=empty=")
	s.helm(t, "upgrade", "signalbox", chart, "--namespace", namespace, "--set", "redis.passwordSecret.name=own,redis.passwordSecret.key=typed")
	checkRedis(t, s.startRedis(t, lab.FreeAddr(t)), "two words")
	s.helm(t, "upgrade", "signalbox", chart, "--namespace", namespace, "--set", "redis.passwordSecret.name=own,redis.passwordSecret.key=empty")
	open := s.launchRedis(t, lab.FreeAddr(t))
	lab.Eventually(t, func() error { return lab.Equal("a refusal", strings.Contains(open.Output.String(), "is empty"), true) })
	lab.Must(t, lab.Equal("a failure", open.ExitCode() != 0, true))
}

func checkRedis(t *testing.T, server *pod, password string) {
	t.Helper()
	stranger := redis.NewClient(&redis.Options{Addr: server.addrs["redis"]})
	admin := redis.NewClient(&redis.Options{Addr: server.addrs["redis"], Password: password})
	defer func() { lab.Must(t, errors.Join(stranger.Close(), admin.Close())) }()
	wantError(t, stranger.Ping(t.Context()).Err(), "NOAUTH")
	config, err := admin.ConfigGet(t.Context(), "*").Result()
	lab.Must(t, errors.Join(err,
		lab.Equal("maxmemory-policy", config["maxmemory-policy"], "noeviction"),
		lab.Equal("twice maxmemory", config["maxmemory"], fmt.Sprint(server.container.Resources.Limits.Memory().Value()/2)),
		lab.Equal("a limit for subscribers", strings.Contains(config["client-output-buffer-limit"], "pubsub 1048576 262144 10"), true),
		// The root file system is read-only, and a failed save stops all writes.
		lab.Equal("save", config["save"], ""), lab.Equal("appendonly", config["appendonly"], "no")))
}

func (s *site) checkBudget(t *testing.T, operator, server *pod) {
	t.Helper()
	var budget policyv1.PodDisruptionBudget
	s.get(t, namespace, "signalbox", &budget)
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	lab.Must(t, errors.Join(err,
		lab.Equal("replicas", s.Kubectl(t, "get", "deployment", "signalbox", "--namespace", namespace, "--output", "jsonpath={.spec.replicas}"), "2"),
		lab.Equal("maxUnavailable", budget.Spec.MaxUnavailable.String(), "1"),
		lab.Equal("the budget covering the operator", selector.Matches(labels.Set(operator.Labels)), true),
		lab.Equal("the budget covering Redis", selector.Matches(labels.Set(server.Labels)), false)))
}

// tripByTheNotes does as the notes say for namespace default, and has a program
// with no other settings attach to the breaker payments and trip it.
func (s *site) tripByTheNotes(t *testing.T, notes string, routes ...string) {
	t.Helper()
	for _, command := range regexp.MustCompile(`kubectl .*\|\n.*`).FindAllString(notes, -1) {
		created := run(t, append(s.env(), "NAMESPACE=default"), "sh", "-c", command)
		t.Cleanup(func() { s.Kubectl(t, "delete", strings.Fields(created)[0]) })
	}
	var container corev1.Container
	lab.Must(t, yaml.UnmarshalStrict([]byte(regexp.MustCompile(`(?s)  env(From)?:\n.*?\n\n`).FindString(notes)), &container))
	if strings.Contains(notes, "mount the Secret signalbox-redis-ca at /etc/signalbox") {
		ca := writeFile(t, filepath.Join(t.TempDir(), "ca"), s.secret(t, "default", "signalbox-redis-ca", "ca"))
		routes = append(routes, "/etc/signalbox", filepath.Dir(ca))
	}
	self, err := os.Executable()
	lab.Must(t, err)
	process := lab.Start(t, append(moved(s.environment(t, "default", &container), routes), workloadVariable+"=payments"), self)
	s.Await(t, "default", "payments", hasOneClient)
	process.Signal(syscall.SIGUSR1)
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorRed))
}

func hasOneClient(cb *v1alpha1.CircuitBreaker) error {
	return lab.Equal("clients", *cmp.Or(cb.Status.Clients, new(int32)), 1)
}

func (s *site) testOwnRedis(t *testing.T) {
	const metricsHost = "signalbox-metrics." + namespace + ".svc"
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{metricsHost})
	lab.Must(t, err)
	dir, addr := t.TempDir(), lab.FreeAddr(t)
	certFile, keyFile := writeFile(t, filepath.Join(dir, "tls.crt"), string(certificate)), writeFile(t, filepath.Join(dir, "tls.key"), string(key))
	_, port, _ := net.SplitHostPort(addr)
	server := lab.StartRedis(t, "--requirepass", "admin", "--tls-port", port, "--tls-auth-clients", "no", "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	server.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all")
	server.Do("HSET", "east:v1:owner", "cluster", "gone", "term", "1")
	s.Kubectl(t, "create", "secret", "generic", "managed", "--namespace", namespace, "--from-file="+certFile, "--from-file="+keyFile,
		"--from-literal=auth.txt=hunter2", "--from-literal=url=rediss://app@"+addr)

	values := writeFile(t, filepath.Join(dir, "values.yaml"), `
redis:
  urlSecret: {name: managed}
  passwordSecret: {name: managed, key: auth.txt}
  caSecret: {name: managed, key: tls.crt}
  keyPrefix: east
  takeOverPrefixFrom: gone
metrics: {certSecret: managed}
`)
	notes := s.install(t, chart, "--values", values)
	lab.Must(t, lab.Equal("the Deployments", s.Kubectl(t, "get", "deployments", "--namespace", namespace, "--output", "name"), "deployment.apps/signalbox\n"))
	operator := s.startOperator(t)
	s.Apply(t, kubelab.Manifest("default", "payments", quickToTrip))
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	s.tripByTheNotes(t, notes)
	for _, key := range server.Keys() {
		lab.Must(t, lab.Equal("the prefix of "+key, strings.HasPrefix(key, "east:"), true))
	}

	s.Kubectl(t, "create", "serviceaccount", "reader")
	s.Kubectl(t, "create", "clusterrolebinding", "reader", "--clusterrole=signalbox-metrics-reader", "--serviceaccount=default:reader")
	token := strings.TrimSpace(s.Kubectl(t, "create", "token", "reader"))
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: metricsHost}
	config.RootCAs.AppendCertsFromPEM(certificate)
	lab.Eventually(t, func() error {
		page, err := lab.Get("https://"+operator.addrs["metrics"]+"/metrics", token, config)
		return errors.Join(err, lab.Equal("Redis being up", strings.Contains(page, "signalbox_redis_up 1"), true))
	})
}
