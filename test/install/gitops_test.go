package install

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

func (s *site) testHelmWait(t *testing.T) {
	server := lab.StartRedis(t)
	s.install(t, chart, "--set", "redis.url="+server.URL())
	app := t.TempDir()
	writeFile(t, filepath.Join(app, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}")
	writeFile(t, filepath.Join(app, "templates", "breaker.yaml"), kubelab.Manifest("default", `"{{ .Release.Name }}"`,
		"{trip: {consecutiveFailures: {{ .Values.failures | default 1 }} }, recovery: {coolOff: 1h}}"))

	_, err := try(s.env(), lab.Tool(t, "helm"), "install", "unserved", app, "--wait", "--timeout", "2s")
	wantError(t, err, "CircuitBreaker/default/unserved")

	// Helm is held still until the breaker has tripped, so it never sees it Green.
	helm := lab.Start(t, s.env(), lab.Tool(t, "helm"), "install", "payments", app, "--wait", "--timeout", "3m")
	lab.Eventually(t, func() error {
		return s.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "payments"}, new(v1alpha1.CircuitBreaker))
	})
	helm.Freeze()
	s.startOperator(t)
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	s.trip(t, server, "payments")
	s.Await(t, "default", "payments", kubelab.HasColor(v1alpha1.ColorRed))
	helm.Thaw()
	lab.Must(t, lab.Equal("the exit code of helm install", helm.ExitCode(), 0))

	// An upgrade succeeds too, and leaves a lock that the chart does not hold.
	s.Kubectl(t, "patch", "circuitbreaker", "payments", "--field-manager=signalbox-plugin", "--type=merge", "--patch", `{"spec": {"emergencyLock": {"color": "Red"}}}`)
	s.helm(t, "upgrade", "payments", app, "--wait", "--set", "failures=2")
	var cb v1alpha1.CircuitBreaker
	s.get(t, "default", "payments", &cb)
	lab.Must(t, errors.Join(lab.Equal("observedGeneration", cb.Status.ObservedGeneration, 3),
		lab.Equal("the color", cb.Status.Color, v1alpha1.ColorRed), lab.Equal("a lock", cb.Spec.EmergencyLock != nil, true)))
}

func (s *site) trip(t *testing.T, server *lab.Redis, name string) {
	t.Helper()
	p := lab.StartPod(t, lab.PodSpec{URL: server.URL(), Node: "node-a", Breaker: name})
	s.Await(t, "default", name, hasOneClient)
	p.Fail(1)
}

// testHealth takes a breaker through each state that the operator can report.
func (s *site) testHealth(t *testing.T) {
	server := lab.StartRedis(t)
	s.install(t, chart, "--set", "redis.url="+server.URL())
	script := readFile(t, lab.Path("config", "argocd", "health.lua"))
	expect := func(name string, wantKstatus kstatus.Status, wantArgo, words string) {
		t.Helper()
		var cb unstructured.Unstructured
		cb.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("CircuitBreaker"))
		lab.Eventually(t, func() error {
			s.get(t, "default", name, &cb)
			result, err := kstatus.Compute(&cb)
			lab.Must(t, err)
			health, message := argoHealth(t, script, &cb)
			return errors.Join(lab.Equal("kstatus", result.Status, wantKstatus), lab.Equal("Argo CD's health", health, wantArgo),
				lab.Equal(words+" being in "+message, strings.Contains(message, words), true))
		})
	}
	edit := func(patch string) {
		t.Helper()
		s.Kubectl(t, "patch", "circuitbreaker", "payments", "--type=merge", "--patch", patch)
	}

	s.Apply(t, kubelab.Manifest("default", "payments", quickToTrip))
	s.Apply(t, kubelab.Manifest("default", "brief", "{trip: {consecutiveFailures: 1}, recovery: {coolOff: 100ms}}"))
	expect("payments", kstatus.InProgressStatus, "Progressing", "Waiting for the Signalbox operator")
	operator := s.startOperator(t)
	expect("payments", kstatus.CurrentStatus, "Healthy", "Green")
	expect("brief", kstatus.CurrentStatus, "Healthy", "Green")
	s.trip(t, server, "brief")
	expect("brief", kstatus.CurrentStatus, "Healthy", "Yellow")
	s.trip(t, server, "payments")
	expect("payments", kstatus.CurrentStatus, "Healthy", "Red")

	// An edit that the operator has not seen: Ready is still True, of the old generation.
	operator.Freeze()
	edit(`{"spec": {"lock": {"color": "Green"}}}`)
	expect("payments", kstatus.InProgressStatus, "Progressing", "Waiting for the Signalbox operator")
	operator.Thaw()
	expect("payments", kstatus.CurrentStatus, "Healthy", "Green (locked)")

	server.Kill()
	expect("payments", kstatus.CurrentStatus, "Healthy", "Unknown")
	edit(`{"spec": {"lock": null}}`)
	expect("payments", kstatus.InProgressStatus, "Progressing", "Redis")

	server.Restart()
	server.Do("HSET", "signalbox:v1:owner", "cluster", "another", "term", "1")
	expect("payments", kstatus.FailedStatus, "Degraded", "belongs to cluster another")

	edit(`{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.Kubectl(t, "delete", "circuitbreaker", "payments", "--wait=false")
	expect("payments", kstatus.TerminatingStatus, "Progressing", "Being deleted")
	edit(`{"metadata": {"finalizers": null}}`)
}

// argoHealth runs a script in the interpreter that Argo CD uses, with as few libraries.
func argoHealth(t *testing.T, script string, cb *unstructured.Unstructured) (health, message string) {
	t.Helper()
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	document, err := cb.MarshalJSON()
	lab.Must(t, err)
	var object any
	lab.Must(t, json.Unmarshal(document, &object))
	state.SetGlobal("obj", toLua(state, object))
	lab.Must(t, state.DoString(script))
	result := state.Get(-1)
	return state.GetField(result, "status").String(), state.GetField(result, "message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case nil:
		return lua.LNil
	case bool:
		return lua.LBool(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}

func TestTheArgoComponentAddsTheScript(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	component, err := filepath.Rel(dir, lab.Path("config", "argocd"))
	lab.Must(t, err)
	writeFile(t, filepath.Join(dir, "argocd.yaml"), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata: {other: kept}")
	writeFile(t, filepath.Join(dir, "kustomization.yaml"), "{namespace: argocd, resources: [argocd.yaml], components: ["+component+"]}")
	data, _, err := unstructured.NestedStringMap(objects(t, run(t, nil, lab.Tool(t, "kustomize"), "build", dir))["ConfigMap/argocd-cm"].Object, "data")
	lab.Must(t, errors.Join(err, lab.Equal("the other key", data["other"], "kept"),
		lab.Equal("the script", data["resource.customizations.health.signalbox.dev_CircuitBreaker"], readFile(t, lab.Path("config", "argocd", "health.lua")))))
}
