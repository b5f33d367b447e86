package breaker

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const serviceAccountNamespace = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// podSuffix is what controllers add to a workload's name: five random characters,
// perhaps after a ReplicaSet's hash or a Job's number, or a StatefulSet's ordinal.
// Kubernetes draws the random parts from this alphabet.
var podSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz24-9]{6,10}|-[0-9]+)?-[bcdfghjklmnpqrstvwxz24-9]{5}$|-[0-9]+$`)

// identify works out the namespace, the node and the workload.
func (c *Client) identify(shared bool) error {
	o := &c.options
	if o.namespace = cmp.Or(o.namespace, os.Getenv("POD_NAMESPACE")); o.namespace == "" {
		mounted, _ := os.ReadFile(serviceAccountNamespace) // absent outside a pod
		o.namespace = cmp.Or(strings.TrimSpace(string(mounted)), "default")
	}
	if !store.ValidNamespace(o.namespace) {
		return fmt.Errorf("namespace %.80q must be at most 63 lower-case letters, digits or '-'", o.namespace)
	}
	if inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""; inPod && !shared && !o.urlGiven && o.rig == nil {
		c.log(slog.LevelWarn, store.EnvURL+" is not set, so circuit breakers run in memory, and no CircuitBreaker resource applies to them")
	}
	id := store.NewID()
	host, _ := os.Hostname() // the client's id stands in
	node := cmp.Or(o.node, os.Getenv("NODE_NAME"))
	if node == "" {
		if node = cmp.Or(host, id); shared {
			c.log(slog.LevelWarn, "NODE_NAME is not set, so each pod counts as a node of its own; set it from spec.nodeName", "node", node)
		}
	}
	workload := cmp.Or(o.workload, os.Getenv("SIGNALBOX_WORKLOAD"), podSuffix.ReplaceAllString(cmp.Or(os.Getenv("POD_NAME"), host), ""))
	for what, name := range map[string]string{"node": node, "workload": workload} {
		if len(name) > circuit.MaxNodeName {
			return fmt.Errorf("the %s's name is %d bytes long, and may be %d", what, len(name), circuit.MaxNodeName)
		}
	}
	c.identity = protocol.Identity{
		Client: id, Namespace: o.namespace, Node: text.Clean(node, circuit.MaxNodeName), Workload: text.Clean(workload, circuit.MaxNodeName),
		InMemory: !shared, NoSkewReport: o.noSkewReport,
	}
	return nil
}
