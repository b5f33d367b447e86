//go:build cluster

package cluster

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

const dependencyAddr = nodeIP + ":8080"

// reader is someone with a clone, who does as its install page says. Their
// workload calls a dependency through three breakers: payments stays Green, ledger
// is tripped, and mail is locked.
type reader struct {
	*node
	clone string

	ledgerDown atomic.Bool
	// calls counts what has reached the dependency, by breaker.
	calls map[string]*atomic.Int64
}

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// block returns a section's nth block of a language.
func (r *reader) block(heading, language string, nth int) string {
	r.t.Helper()
	page, err := os.ReadFile(r.clone + "/docs/install.md")
	lab.Must(r.t, err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range fenced.FindAllStringSubmatch(section, -1) {
		if match[1] != language {
			continue
		}
		if nth--; nth == 0 {
			return match[2]
		}
	}
	r.t.Fatalf("the section %q lacks that %s block", heading, language)
	return ""
}

// follow runs a section's nth block of commands, word for word.
func (r *reader) follow(heading string, nth int) {
	r.t.Helper()
	r.t.Log(heading)
	_, err := try(r.clone, r.block(heading, "sh", nth))
	lab.Must(r.t, err)
}

func (r *reader) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.calls[request.URL.Path[1:]].Add(1)
	if request.URL.Path == "/ledger" && r.ledgerDown.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (r *reader) apply(manifest string) {
	r.t.Helper()
	r.sh("kubectl apply --namespace $NAMESPACE -f " + r.write("manifest.yaml", manifest))
}

// settings returns what the page says to give a workload's container.
func (r *reader) settings() string { return r.block("Attach a workload", "yaml", 1) }

// deploy runs the workload, in two pods.
func (r *reader) deploy(image, settings string) {
	r.t.Helper()
	container := strings.Replace(settings, "env:\n", "env:\n  - {name: DEPENDENCY, value: 'http://"+dependencyAddr+"'}\n", 1)
	r.apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  replicas: 2
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers:
        - name: checkout
          image: %s
          args: [payments, ledger, mail]
          %s`, image, strings.ReplaceAll(container, "\n", "\n          ")))
	r.awaitRollout()
}

func (r *reader) awaitRollout() {
	r.t.Helper()
	r.sh("kubectl rollout status deployment checkout --namespace $NAMESPACE --timeout 3m")
	r.await("kubectl get pods --namespace $NAMESPACE -o name | wc -l", "2")
}

func (r *reader) awaitStatus(want string) {
	r.t.Helper()
	r.await(`kubectl get cb --namespace $NAMESPACE -o jsonpath='{range .items[*]}{.metadata.name}:{.status.color}:{.status.clients} {end}'`, want)
}

// awaitOperator waits until an operator leads, and has written an edit to Redis.
func (r *reader) awaitOperator() {
	r.t.Helper()
	value := fmt.Sprint(time.Now().UnixNano())
	r.sh("kubectl annotate cb payments --namespace $NAMESPACE --overwrite signalbox.dev/reset=" + value)
	r.await("kubectl get cb payments --namespace $NAMESPACE -o jsonpath='{.status.lastHandledReset}'", value)
}

// attachTripAndLock returns a check that the trip and the lock have held ever
// since. The dependency is well again, so a Red that was lost would stay lost.
func (r *reader) attachTripAndLock(image string) (held func()) {
	r.t.Helper()
	r.sh("kubectl create namespace $NAMESPACE")
	r.follow("Attach a workload", 1)
	r.sh("kubectl apply --namespace $NAMESPACE -f " + r.clone + "/config/samples/payments.yaml")
	const head = "apiVersion: signalbox.dev/v1alpha1\nkind: CircuitBreaker\n"
	r.apply(head + "metadata: {name: ledger}\nspec: {trip: {consecutiveFailures: 3}, recovery: {coolOff: 1h}}")
	r.apply(head + "metadata: {name: mail}")
	r.deploy(image, r.settings())
	r.awaitStatus("ledger:Green:2 mail:Green:2 payments:Green:2")

	r.ledgerDown.Store(true)
	r.apply(head + "metadata: {name: mail}\nspec: {lock: {color: Red}}")
	const stopped = "ledger:Red:2 mail:Red:2 payments:Green:2"
	r.awaitStatus(stopped)
	r.awaitCalls("payments")
	r.ledgerDown.Store(false)
	ledger, mail := r.calls["ledger"].Load(), r.calls["mail"].Load()
	return func() {
		r.t.Helper()
		r.awaitOperator()
		r.awaitStatus(stopped)
		r.awaitCalls("payments")
		lab.Must(r.t, lab.Equal("the calls through the tripped breaker", r.calls["ledger"].Load()-ledger, 0))
		lab.Must(r.t, lab.Equal("the calls through the locked breaker", r.calls["mail"].Load()-mail, 0))
		restarts := r.sh(`kubectl get pods -A -o jsonpath='{.items[*].status.containerStatuses[*].restartCount}'`)
		lab.Must(r.t, lab.Equal("the restarts other than 0", strings.Trim(restarts, "0 "), ""))
	}
}

// awaitCalls waits for a second's worth of calls.
func (r *reader) awaitCalls(name string) {
	r.t.Helper()
	before := r.calls[name].Load()
	lab.Eventually(r.t, func() error { return lab.Equal("calls through "+name, r.calls[name].Load() > before+20, true) })
}

func (r *reader) cloneAt(namespace, commit string) {
	r.t.Helper()
	r.t.Setenv("NAMESPACE", namespace)
	r.clone = r.path("clone-" + namespace)
	r.sh("git clone --quiet origin " + r.clone + "; git -C " + r.clone + " reset --quiet --hard " + commit)
}

func (r *reader) awaitRedis() {
	r.t.Helper()
	r.sh("kubectl rollout status deployment signalbox-redis --namespace signalbox-system --timeout 3m")
}

func TestTheInstallPage(t *testing.T) {
	r := &reader{node: startNode(t), calls: map[string]*atomic.Int64{"payments": {}, "ledger": {}, "mail": {}, "storefront": {}, "farewell": {}}}
	listener, err := net.Listen("tcp", dependencyAddr)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, r) }()

	r.cloneAt("shop", "HEAD")
	r.follow("The operator, with Helm", 1)
	held := r.attachTripAndLock("workload:new")

	t.Log("Run a pod with the sidecar")
	r.runSidecar()
	held()

	t.Log("Delete the Redis pod")
	r.sh("kubectl delete pod --namespace signalbox-system --selector app.kubernetes.io/component=redis")
	r.awaitRedis()
	held()

	t.Log("Roll the workload")
	r.sh("kubectl rollout restart deployment checkout --namespace $NAMESPACE")
	r.awaitRollout()
	held()

	t.Log("Stop the API server for 30 s")
	r.apiServer.Kill()
	time.Sleep(30 * time.Second)
	r.startAPIServer()
	held()

	// Removing everything returns the pods to the config in their code.
	r.follow("Uninstall", 2)
	r.awaitCalls("mail")
	r.await("kubectl get secrets,clusterroles,validatingadmissionpolicies,crds -A -o name | { grep signalbox || true; }", "")
	r.sh("kubectl delete namespace $NAMESPACE")

	t.Log("The same with the last release")
	r.cloneAt("bank", "HEAD~1")
	r.follow("The operator, with Helm", 1)
	held = r.attachTripAndLock("workload:old")
	withTheOldPassword := r.settings()
	r.follow("Upgrade", 1)
	r.awaitOperator()
	r.awaitStatus("ledger:Red:0 mail:Red:0 payments:Green:0") // the old library runs alone

	t.Log("Give the workload the new library")
	r.deploy("workload:new", withTheOldPassword)
	held()

	t.Log("Move the workload to its namespace's credentials, and rotate the old password")
	const password = "kubectl get secret signalbox-redis --namespace signalbox-system -o jsonpath='{.data.password}'"
	old := r.sh(password)
	r.deploy("workload:new", r.settings())
	held()
	r.follow("The bundled Redis", 1)
	r.awaitRedis()
	held()
	lab.Must(t, lab.Equal("the password having changed", r.sh(password) != old, true))

	r.follow("Uninstall", 1)
	r.await("kubectl get pods --namespace signalbox-system -o name", "")
	mail := r.calls["mail"].Load()
	r.awaitCalls("payments")
	lab.Must(t, lab.Equal("the calls through a lock that was left", r.calls["mail"].Load()-mail, 0))
}
