//go:build cluster

package cluster

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

const (
	// nodeIP is the bridge's address, which hack/cluster.sh sets.
	nodeIP   = "10.88.0.1"
	registry = "localhost:5000"
	// patience covers the kubelet's back-off.
	patience = 3 * time.Minute
)

// node is a cluster of one node.
type node struct {
	t *testing.T
	// dir is where hack/cluster.sh put what it built.
	dir       string
	apiServer *lab.Process
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) write(name, content string) string {
	n.t.Helper()
	lab.Must(n.t, os.MkdirAll(filepath.Dir(n.path(name)), 0o755))
	lab.Must(n.t, os.WriteFile(n.path(name), []byte(content), 0o644))
	return n.path(name)
}

// start runs a daemon. In its command line, $STAGE is n.dir.
func (n *node) start(command string) *lab.Process {
	n.t.Helper()
	words := strings.Fields(os.ExpandEnv(command))
	return lab.Start(n.t, nil, words[0], words[1:]...)
}

// try runs a shell script in a directory, and returns its standard output.
func try(dir, script string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s%s", script, err, output, &stderr)
	}
	return string(output), err
}

func (n *node) sh(script string) string {
	n.t.Helper()
	output, err := try(n.dir, script)
	lab.Must(n.t, err)
	return output
}

// await runs a script until it prints what is wanted.
func (n *node) await(script, want string) {
	n.t.Helper()
	lab.Within(n.t, patience, func() error {
		output, err := try(n.dir, script)
		if err == nil {
			err = lab.Equal(script, strings.TrimSpace(output), want)
		}
		if err != nil {
			time.Sleep(500 * time.Millisecond)
		}
		return err
	})
}

func startNode(t *testing.T) *node {
	n := &node{t: t, dir: os.Getenv("STAGE")}
	if n.dir == "" || os.Getppid() != 1 {
		t.Fatal(`run this by "make test-cluster", which gives it namespaces of its own`)
	}
	for name, value := range map[string]string{
		"KUBECONFIG": n.path("kubeconfig"), "KUBECACHEDIR": n.path("cache"), "DOCKER_CONFIG": n.path("docker"), "MAKEFLAGS": "",
		"HELM_CACHE_HOME": n.path("helm"), "HELM_CONFIG_HOME": n.path("helm"), "HELM_DATA_HOME": n.path("helm"),
		"REGISTRY": registry, "HTTP_PROXY": "", "HTTPS_PROXY": "", "http_proxy": "", "https_proxy": "",
	} {
		t.Setenv(name, value)
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeIP, []net.IP{net.IPv4(10, 96, 0, 1)}, nil)
	lab.Must(t, err)
	n.write("api.crt", string(certificate))
	n.write("api.key", string(key))
	token := rand.Text()
	n.write("tokens", token+",admin,1,system:masters\n")
	n.write("kubeconfig", fmt.Sprintf(kubeconfig, nodeIP, n.path("api.crt"), token))
	n.write("cni/10-pods.conflist", cniConfig)
	n.write("containerd.toml", os.ExpandEnv(strings.ReplaceAll(containerdConfig, "$CNI", lab.Path("bin", "node-root", "lib", "cni"))))
	n.write("kubelet.yaml", os.ExpandEnv(kubeletConfig))
	n.write("resolv.conf", "")
	n.write("hosts/services", "")

	n.start("etcd --data-dir $STAGE/etcd")
	n.start("containerd --config $STAGE/containerd.toml")
	n.start("$STAGE/registry -port 5000")
	n.start("dnsmasq --keep-in-foreground --conf-file=/dev/null --no-resolv --no-hosts --hostsdir $STAGE/hosts --local=/#/ --user=root --pid-file=")
	n.startAPIServer()
	n.importImages()
	n.start("kube-controller-manager --kubeconfig $KUBECONFIG --leader-elect=false --root-ca-file $STAGE/api.crt " +
		"--service-account-private-key-file $STAGE/api.key --flex-volume-plugin-dir $STAGE/flex")
	n.start("kube-scheduler --kubeconfig $KUBECONFIG --leader-elect=false")
	n.start("kubelet --kubeconfig $KUBECONFIG --config $STAGE/kubelet.yaml --root-dir $STAGE/kubelet --node-ip " + nodeIP)
	n.start("kube-proxy --kubeconfig $KUBECONFIG --proxy-mode iptables --masquerade-all " +
		"--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0")
	n.serveNames()
	n.await(`kubectl get node node-a -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "True")
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := try(n.dir, "kubectl get pods,cb -A || true; kubectl events -A | tail -n 30; tail -n 15 /var/log/pods/*/*/*.log")
			t.Log(state)
		}
	})
	return n
}

func (n *node) startAPIServer() {
	n.apiServer = n.start("kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address " + nodeIP +
		" --tls-cert-file $STAGE/api.crt --tls-private-key-file $STAGE/api.key --token-auth-file $STAGE/tokens --authorization-mode RBAC" +
		" --service-account-key-file $STAGE/api.key --service-account-signing-key-file $STAGE/api.key" +
		" --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/24 --kubelet-preferred-address-types InternalIP")
	n.await("kubectl get --raw /readyz", "ok")
}

// serveNames keeps dnsmasq's file of Services up to date.
func (n *node) serveNames() {
	const list = `kubectl get services -A -o go-template='{{range .items}}{{.spec.clusterIP}} {{.metadata.name}}.{{.metadata.namespace}}.svc.cluster.local{{"\n"}}{{end}}'`
	var updater sync.WaitGroup
	n.t.Cleanup(updater.Wait)
	updater.Go(func() {
		for ; n.t.Context().Err() == nil; time.Sleep(time.Second) {
			// It fails while the API server is stopped, and the names then stay.
			_, _ = try(n.dir, list+" >services && { cmp -s services hosts/services || cp services hosts/services; }")
		}
	})
}

const kubeconfig = `
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://%s:6443", certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
`

const cniConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "br0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
}]}`

const containerdConfig = `
version = 2
root = "$STAGE/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "$STAGE/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
disable_cgroup = true
cni = {bin_dir = "$CNI", conf_dir = "$STAGE/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "$STAGE/bin/runc"}
`

const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {}
imageGCHighThresholdPercent: 100
clusterDNS: [` + nodeIP + `]
clusterDomain: cluster.local
resolvConf: $STAGE/resolv.conf
volumePluginDir: $STAGE/flex
`
