package plugin_test

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unicode"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// item is what the tests read of "status -o json".
type item struct {
	Name, Color                         string
	CoolOffSecondsLeft, LockSecondsLeft int
	Lock                                v1alpha1.Lock
}

func (r result) items() []item {
	r.t.Helper()
	var document struct{ Items []item }
	lab.Must(r.t, json.Unmarshal([]byte(r.stdout), &document))
	return document.Items
}

func testStatus(t *testing.T, in *install) {
	in.tripped(t, "shop")
	in.ready(t, "shop", "search", "{mode: Observe}", "team=find")
	in.ready(t, "library", "catalog", "{}", "team=find")

	in.succeeds(t, "status -n shop").complains().omits("\x1b").omits("catalog").prints(
		`\ANAME +COLOR +SINCE +CLIENTS +TRIPS +DETAIL\n` +
			`payments +Red +\d+s +1 +1 +probes in (9m\d+s|10m); ConsecutiveFailures: .+\n` +
			`search +Green +\d+s +0 +0 +Observe mode; no clients\n\z`)
	in.succeeds(t, "status -A -l team=find -o wide").omits("payments").
		prints(`^NAMESPACE .* RULES`, `^library +catalog +Green .* Enforce +automatic`, `^shop +search `)
	in.succeeds(t, "status -n shop cb/search --no-headers").prints(`\Asearch .*\n\z`)
	in.succeeds(t, "status").prints(`\A\z`).complains("no breakers in namespace default")
	in.fails(t, "status -n shop paymnets").complains(`no breaker "paymnets" in namespace shop`)

	items := in.succeeds(t, "status -n shop payments -o json").items()
	if len(items) != 1 || items[0].Color != "Red" || items[0].CoolOffSecondsLeft < 500 || items[0].CoolOffSecondsLeft > 600 {
		t.Errorf("the items are %+v, want one Red with nearly ten minutes left", items)
	}
}

func testWatch(t *testing.T, in *install) {
	in.ready(t, "watch", "payments", "{trip: {consecutiveFailures: 5}, recovery: {coolOff: 2s}}")
	in.ready(t, "watch", "other", "{}")
	pod := in.attach(t, "watch", "node-a")
	table, lines := in.start(t, "status -n watch --watch"), in.start(t, "status -n watch payments -w -o json")
	awaitOutput(t, &table.Output, `payments +Green`)
	awaitOutput(t, &lines.Output, `"color":"Green"`)

	pod.Fail(5)
	awaitOutput(t, &table.Output, `payments +Yellow`)
	pod.Probe(nil)
	awaitOutput(t, &table.Output, `(?s)payments +Green.*payments +Yellow.*payments +Green`)
	lab.Must(t, in.Client.Delete(t.Context(), in.get(t, "watch", "payments")))
	awaitOutput(t, &table.Output, `payments .* deleted$`)
	awaitOutput(t, &lines.Output, `"deleted":true}$`)

	table.Signal(syscall.SIGINT)
	lab.Must(t, lab.Equal("the exit code after Ctrl-C", table.ExitCode(), 0))
	output := table.Output.String()
	t.Log(output)
	lab.Must(t, lab.Equal("lines for a breaker that did not change", strings.Count(output, "other"), 1))
	lab.Must(t, lab.Equal("escapes in a pipe", strings.Count(output, "\x1b"), 0))
	for line := range strings.Lines(lines.Output.String()) {
		var got item
		lab.Must(t, json.Unmarshal([]byte(line), &got))
		lab.Must(t, lab.Equal("the name", got.Name, "payments"))
	}
}

// front is a proxy before the API server.
type front struct {
	*httptest.Server
	kubeconfig string
	down       atomic.Bool
}

// front starts a proxy whose Date header is ahead of this machine's clock.
func (in *install) front(t *testing.T, ahead time.Duration) *front {
	t.Helper()
	target, err := url.Parse(in.Config.Host)
	lab.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(in.Config)
	lab.Must(t, err)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		return nil
	}
	f := &front{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(f.Close)
	lab.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"front": {Server: f.URL}},
		Contexts: map[string]*clientcmdapi.Context{"front": {Cluster: "front"}}, CurrentContext: "front",
	}, f.kubeconfig))
	return f
}

func testWatchReconnects(t *testing.T, in *install) {
	in.ready(t, "relink", "goes", "{}")
	f := in.front(t, 0)
	watch := in.as(f.kubeconfig).start(t, "status -n relink --watch")
	awaitOutput(t, &watch.Output, `goes +Green`)

	f.down.Store(true)
	f.CloseClientConnections()
	awaitOutput(t, &watch.Output, `^Warning: Not up to date, and trying again`)
	lab.Must(t, in.Client.Delete(t.Context(), in.get(t, "relink", "goes")))
	in.ready(t, "relink", "comes", "{}")
	f.down.Store(false)
	awaitOutput(t, &watch.Output, `goes .* deleted$`, `comes +Green`)
}

// To the plugin, a server that is five minutes ahead is a laptop five minutes behind.
func testWrongLaptopClock(t *testing.T, in *install) {
	in.tripped(t, "clock")
	laptop := in.as(in.front(t, 5*time.Minute).kubeconfig)
	if left := laptop.succeeds(t, "status -n clock -o json").items()[0].CoolOffSecondsLeft; left < 200 || left > 301 {
		t.Errorf("%d s of a ten-minute cool-off are left, want nearly five minutes", left)
	}

	before := time.Now()
	laptop.succeeds(t, "lock payments -n clock --color red --for 1h")
	until, err := time.Parse(time.RFC3339, in.get(t, "clock", "payments").Spec.EmergencyLock.Until)
	lab.Must(t, err)
	if began := until.Add(-65 * time.Minute); began.Before(before.Add(-2*time.Second)) || began.After(time.Now().Add(2*time.Second)) {
		t.Errorf("the lock ends %v after it was set by this machine's clock, want 1h5m", until.Sub(before))
	}
	laptop.fails(t, "lock payments -n clock --color red --until", time.Now().Add(time.Minute).Format(time.RFC3339)).complains("has passed")
	laptop.try(t, "signalbox", "doctor", "-n", "clock").prints(`^warn +Clocks +This machine's clock is -[45]m\d+s from the API server's`)

	// Here it is Redis that is ahead of the API server.
	in.as(in.front(t, -time.Hour).kubeconfig).fails(t, "lock payments -n clock --color red --for 5m").complains("not in force: by Redis's clock")
}

func testExplain(t *testing.T, in *install) {
	in.tripped(t, "explain")
	in.succeeds(t, "explain payments -n explain").complains().omits("Stale").prints(
		`\Aexplain/payments is Red, since \S+Z \(\d+s ago\)`, `^Why +It tripped at .* 5 calls in a row failed`,
		`^Calls +Every call is rejected`, `^Next +It turns Yellow in (9m\d+s|10m)`, `kubectl signalbox reset payments -n explain$`, `^Clients +1 attached`)
}

func testNodes(t *testing.T, in *install) {
	in.ready(t, "nodes", "payments", "{recovery: {coolOff: 10m}, trip: {consecutiveFailures: 5}}")
	good := in.attach(t, "nodes", "node-a")
	in.attach(t, "nodes", "node-b", breaker.WithWallClock(func() time.Time { return time.Now().Add(time.Minute) }))
	bad := in.attach(t, "nodes", "node-c")
	good.Succeed(10)
	lab.Eventually(t, func() error { return lab.Equal("pooled successes", bad.Metadata().Successes, 10) })
	bad.Fail(5)
	in.Await(t, "nodes", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("isolated and skewed", [2]int{len(cb.Status.IsolatedNodes), len(cb.Status.SkewedNodes)}, [2]int{1, 1})
	})

	in.succeeds(t, "status -n nodes").prints(`^payments +Green .* isolated: node-c; skew: node-b \+`)
	in.succeeds(t, "explain payments -n nodes").prints(`^Nodes +Pods on node-c are Red by themselves`, `^Clocks +.*node-b \+`)
	in.succeeds(t, "doctor -n nodes").prints(`^ok +Operator +The Lease in signalbox-system is held`,
		`^warn +Clocks +.*node-b \+`, `^warn +Nodes +.*node-c`, `^0 faults, 2 warnings`)
}

func testControlCharacters(t *testing.T, in *install) {
	const hostile = "a\x1b[2J\x07\u009b\u202e\nb"
	in.ready(t, "escapes", "payments", "{}")
	cb := in.get(t, "escapes", "payments")
	patch, err := json.Marshal(map[string]v1alpha1.CircuitBreakerSpec{"spec": {Lock: &v1alpha1.Lock{Color: v1alpha1.ColorRed, Reason: hostile}}})
	lab.Must(t, err)
	in.Kubectl(t, "patch", "cb", cb.Name, "-n", cb.Namespace, "--type", "merge", "-p", string(patch))
	in.Await(t, "escapes", "payments", kubelab.HasColor(v1alpha1.ColorRed))

	for _, line := range []string{"status", "explain payments", "lock payments --color green"} {
		r := in.succeeds(t, line+" -n escapes")
		lab.Must(t, matches(r.stdout+r.stderr, "a\ufffd\\[2J\ufffd+ b"))
		if strings.ContainsFunc(r.stdout+r.stderr, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s printed a control character: %q", line, r)
		}
	}
}

func testCompletion(t *testing.T, in *install) {
	in.ready(t, "complete", "payments", "{}")
	in.declare(t, "complete", "payouts", "{lock: {color: Green}}")
	in.ready(t, "complete", "search", "{}")
	in.Await(t, "complete", "payouts", kubelab.HasColor(v1alpha1.ColorGreen))
	for line, want := range map[string]string{
		"unl":                      `unlock\t.*`,
		"explain -n complete pay":  `payments\tGreen\npayouts\tGreen`,
		"unlock -n complete pay":   `payouts\tGreen`,
		"lock payments --color gr": `red\t.*\ngreen\t.*`,
		"status -n compl":          `complete`,
	} {
		in.try(t, strings.Fields("__complete signalbox "+line)...).prints(`\A` + want + `\n:4\n\z`)
	}
}

func testVersionAndMistake(t *testing.T, in *install) {
	in.succeeds(t, "--version").prints(`\Akubectl-signalbox dev\n\z`)
	in.fails(t, "stauts").complains(`unknown command "stauts"`, "Did you mean", "status")
	in.fails(t, "status --server https://"+lab.FreeAddr(t)).complains(`\Aerror: cannot reach the API server at https://127.0.0.1:\d+: .*refused\n\z`)
}
