//go:build cluster

package cluster

import (
	"os"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// The application of the example pod is a shell, which calls through two routes. Told
// to stop, it makes one more call, for which the sidecar must still be there.
const storefront = `image: pause:1
      command:
        - sh
        - -c
        - |
          trap 'busybox wget -qO- $PAYMENTS_URL/farewell; exit' TERM
          while :; do
            busybox wget -qO- $PAYMENTS_URL/storefront || echo payments failed
            busybox wget -SO- http://127.0.0.1:7480/ledger/ledger 2>&1
            sleep 0.1
          done`

// runSidecar runs examples/proxy/pod.yaml from the image that the install page pushed,
// while the breaker ledger is tripped.
func (r *reader) runSidecar() {
	r.t.Helper()
	example, err := os.ReadFile(r.clone + "/examples/proxy/pod.yaml")
	lab.Must(r.t, err)
	r.apply(strings.NewReplacer(
		"image: signalbox:", "image: "+registry+"/signalbox:", "image: storefront:1", storefront,
		"--route=payments=https://pay.example.com", "--route=ledger=http://"+dependencyAddr+"\n        - --route=payments=http://"+dependencyAddr,
	).Replace(string(example)))
	r.sh("kubectl wait pod storefront --namespace $NAMESPACE --for condition=Ready --timeout 3m")
	r.awaitStatus("ledger:Red:3 mail:Red:2 payments:Green:3")
	r.awaitCalls("storefront")
	r.await(`kubectl get cb payments --namespace $NAMESPACE -o jsonpath='{.status.workloads[?(@.name=="storefront")].clients}'`, "1")

	log := r.sh("kubectl logs storefront --namespace $NAMESPACE --container storefront")
	if !strings.Contains(log, "503 Service Unavailable") || strings.Contains(log, "200 OK") || strings.Contains(log, "payments failed") {
		r.t.Fatalf("from its first call, payments should pass and ledger be rejected:\n%s", log)
	}
	r.sh("kubectl delete pod storefront --namespace $NAMESPACE")
	lab.Must(r.t, lab.Equal("the calls that the application made as it stopped", r.calls["farewell"].Load(), 1))
}
