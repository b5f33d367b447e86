// Package plugin_test runs the built plugin through kubectl, against a real API
// server, Redis and operator. It imports the lab.
package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// healthy is the tests that need a working install. Each has namespaces of its own.
var healthy = map[string]func(*testing.T, *install){
	"status":              testStatus,
	"watch":               testWatch,
	"watch reconnects":    testWatchReconnects,
	"explain":             testExplain,
	"nodes":               testNodes,
	"a bad workload":      testBadWorkload,
	"noise":               testNoise,
	"history":             testHistory,
	"one key":             testOneKey,
	"any key":             testAnyKey,
	"keys in Git":         testKeysInGit,
	"many keys":           testManyKeys,
	"keys in one pod":     testKeysInOnePod,
	"a typo":              testTypo,
	"lock and unlock":     testLockAndUnlock,
	"selection":           testSelection,
	"lock survives Git":   testLockSurvivesGit,
	"lock that Git owns":  testLockThatGitOwns,
	"two locks":           testTwoLocks,
	"leftover lock":       testLeftoverLock,
	"reset":               testReset,
	"wrong laptop clock":  testWrongLaptopClock,
	"permissions":         testPermissions,
	"completion":          testCompletion,
	"control characters":  testControlCharacters,
	"version and mistake": testVersionAndMistake,
}

// TestPlugin follows one cluster from empty, through working, to broken, as an
// API server is too slow to start for each test.
func TestPlugin(t *testing.T) {
	in := &install{Cluster: kubelab.StartEmpty(t), redis: lab.StartRedis(t), path: t.TempDir(), kubectl: lab.Tool(t, "kubectl")}
	for _, name := range []string{"kubectl-signalbox", "kubectl_complete-signalbox"} {
		lab.Must(t, os.Symlink(kubelab.Build(t, "kubectl-signalbox"), filepath.Join(in.path, name)))
	}
	in.kubeconfig = in.Kubeconfig
	t.Run("no CRD", func(t *testing.T) { testNoCRD(t, in) })

	in.Kubectl(t, "create", "namespace", "signalbox-system")
	in.Kubectl(t, "apply", "-k", lab.Path("config", "crd"))
	in.Kubectl(t, "apply", "-k", lab.Path("config", "rbac"))
	lab.Eventually(t, func() error { return in.Client.List(context.Background(), &v1alpha1.CircuitBreakerList{}) })
	t.Run("no operator", func(t *testing.T) { testNoOperator(t, in) })
	t.Run("operator outside the cluster", func(t *testing.T) { testOperatorOutside(t, in) })

	operator := in.StartOperator(t, in.redis.URL(), "--leader-elect")
	t.Run("healthy", func(t *testing.T) {
		for name, test := range healthy {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, in)
			})
		}
	})
	t.Run("Redis down, then prefix taken", func(t *testing.T) { testRedisFaults(t, in) })
	t.Run("operator stopped", func(t *testing.T) { testOperatorStopped(t, in, operator) })
}

// install is a cluster, and a user with the plugin on their PATH.
type install struct {
	*kubelab.Cluster
	redis                     *lab.Redis
	kubectl, path, kubeconfig string
}

// as returns the install as seen through another kubeconfig.
func (in *install) as(kubeconfig string) *install {
	other := *in
	other.kubeconfig = kubeconfig
	return &other
}

func (in *install) env() []string {
	return []string{"PATH=" + in.path, "HOME=" + in.path, "KUBECONFIG=" + in.kubeconfig, "TERM=xterm", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
}

// result is how a command ended.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	code           int
}

// try runs kubectl.
func (in *install) try(t *testing.T, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*lab.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, in.kubectl, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = in.env(), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		lab.Must(t, err)
	}
	r := result{t, args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	t.Log(r)
	return r
}

// plugin runs a line of words, then further arguments that may hold spaces.
func (in *install) plugin(t *testing.T, code int, line string, more ...string) result {
	t.Helper()
	r := in.try(t, append(strings.Fields("signalbox "+line), more...)...)
	if r.code != code {
		t.Fatalf("the exit code is %d, want %d", r.code, code)
	}
	return r
}

func (in *install) succeeds(t *testing.T, line string, more ...string) result {
	t.Helper()
	return in.plugin(t, 0, line, more...)
}

func (in *install) fails(t *testing.T, line string, more ...string) result {
	t.Helper()
	return in.plugin(t, 1, line, more...)
}

// start runs a command that goes on until it is stopped.
func (in *install) start(t *testing.T, line string) *lab.Process {
	t.Helper()
	return lab.Start(t, in.env(), in.kubectl, strings.Fields("signalbox "+line)...)
}

func (r result) String() string {
	return fmt.Sprintf("$ kubectl %s\n%s%s", strings.Join(r.args, " "), r.stdout, r.stderr)
}

// prints checks standard output against regular expressions.
func (r result) prints(patterns ...string) result {
	r.t.Helper()
	lab.Must(r.t, matches(r.stdout, patterns...))
	return r
}

// complains checks standard error. With no patterns, it must be empty.
func (r result) complains(patterns ...string) result {
	r.t.Helper()
	if len(patterns) == 0 && r.stderr != "" {
		r.t.Fatalf("standard error has %q", r.stderr)
	}
	lab.Must(r.t, matches(r.stderr, patterns...))
	return r
}

func (r result) omits(words string) result {
	r.t.Helper()
	if strings.Contains(r.stdout+r.stderr, words) {
		r.t.Fatalf("the output has %q", words)
	}
	return r
}

func matches(output string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			return fmt.Errorf("no match for %q in:\n%s", pattern, output)
		}
	}
	return nil
}

func awaitOutput(t *testing.T, output *lab.Buffer, patterns ...string) {
	t.Helper()
	lab.Eventually(t, func() error { return matches(output.String(), patterns...) })
}

// declare creates a breaker, and its namespace if need be. Labels are key=value.
func (in *install) declare(t *testing.T, namespace, name, spec string, labels ...string) {
	t.Helper()
	in.namespace(t, namespace)
	var cb v1alpha1.CircuitBreaker
	lab.Must(t, yaml.UnmarshalStrict([]byte(kubelab.Manifest(namespace, name, spec)), &cb))
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		metav1.SetMetaDataLabel(&cb.ObjectMeta, key, value)
	}
	lab.Must(t, in.Client.Create(t.Context(), &cb))
}

func (in *install) namespace(t *testing.T, name string) {
	t.Helper()
	lab.Must(t, client.IgnoreAlreadyExists(in.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
}

// ready is declare, and waits for the operator.
func (in *install) ready(t *testing.T, namespace, name, spec string, labels ...string) {
	t.Helper()
	in.declare(t, namespace, name, spec, labels...)
	in.Await(t, namespace, name, kubelab.HasColor(v1alpha1.ColorGreen))
}

// attach starts a pod on the breaker "payments", and waits for status to count it.
func (in *install) attach(t *testing.T, namespace, node string, options ...breaker.ClientOption) *lab.Pod {
	t.Helper()
	const name = "payments"
	var before int32
	if clients := in.get(t, namespace, name).Status.Clients; clients != nil {
		before = *clients
	}
	pod := lab.StartPod(t, lab.PodSpec{URL: in.redis.URL(), Node: node, Breaker: namespace + "/" + name, Client: options})
	lab.Eventually(t, lab.Sharing(true, pod))
	in.Await(t, namespace, name, func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("a new client", cb.Status.Clients != nil && *cb.Status.Clients > before, true)
	})
	return pod
}

// tripped makes a breaker "payments" that one pod has turned Red for ten minutes.
func (in *install) tripped(t *testing.T, namespace string) *lab.Pod {
	t.Helper()
	const name = "payments"
	in.ready(t, namespace, name, "{trip: {consecutiveFailures: 5}, recovery: {coolOff: 10m}}")
	pod := in.attach(t, namespace, "node-a")
	pod.Fail(5)
	in.Await(t, namespace, name, kubelab.HasColor(v1alpha1.ColorRed))
	return pod
}

func (in *install) get(t *testing.T, namespace, name string) *v1alpha1.CircuitBreaker {
	t.Helper()
	var cb v1alpha1.CircuitBreaker
	lab.Must(t, in.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &cb))
	return &cb
}

// wantLock checks spec.lock. The zero Lock is none.
func (in *install) wantLock(t *testing.T, namespace, name string, want v1alpha1.Lock) {
	t.Helper()
	var got v1alpha1.Lock
	if lock := in.get(t, namespace, name).Spec.EmergencyLock; lock != nil {
		got = *lock
	}
	lab.Must(t, lab.Equal("the lock of "+name, got, want))
}
