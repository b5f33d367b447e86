// Package kubelab runs a real Kubernetes API server and the operator on
// loopback. There is no kubelet, so pods are processes or breaker clients.
package kubelab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
)

// Cluster is an API server with its etcd.
type Cluster struct {
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config
	// Client is the administrator's, and has no cache.
	Client client.WithWatch

	kubectl, cacheDir string
}

var silence = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// StartEmpty starts a cluster with nothing of Signalbox in it.
func StartEmpty(t lab.T) *Cluster {
	t.Helper()
	silence()
	env := &envtest.Environment{UseExistingCluster: new(false)}
	env.ControlPlane.GetAPIServer().Path = lab.Tool(t, "kube-apiserver")
	env.ControlPlane.GetAPIServer().Configure().Set("bind-address", "127.0.0.1").Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	env.ControlPlane.Etcd = &envtest.Etcd{Path: lab.Tool(t, "etcd")}
	env.ControlPlaneStartTimeout = 2 * lab.Patience
	config, err := env.Start()
	t.Cleanup(func() { _ = env.Stop() }) // it kills what does not stop
	lab.Must(t, err)

	dir := t.TempDir()
	c := &Cluster{Kubeconfig: filepath.Join(dir, "kubeconfig"), Config: config, kubectl: lab.Tool(t, "kubectl"), cacheDir: dir}
	lab.Must(t, os.WriteFile(c.Kubeconfig, env.KubeConfig, 0o600))
	scheme := runtime.NewScheme()
	lab.Must(t, clientgoscheme.AddToScheme(scheme))
	lab.Must(t, v1alpha1.AddToScheme(scheme))
	c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	lab.Must(t, err)
	return c
}

// Start starts a cluster with the shipped CRD and RBAC.
func Start(t lab.T) *Cluster {
	t.Helper()
	c := StartEmpty(t)
	c.Kubectl(t, "create", "namespace", "signalbox-system")
	c.Kubectl(t, "apply", "-k", lab.Path("config", "crd"))
	c.Kubectl(t, "apply", "-k", lab.Path("config", "rbac"))
	lab.Eventually(t, func() error { return c.Client.List(context.Background(), &v1alpha1.CircuitBreakerList{}) })
	return c
}

// TryKubectl runs kubectl as the administrator, and returns all that it printed.
func (c *Cluster) TryKubectl(stdin string, args ...string) (string, error) {
	cmd := exec.Command(c.kubectl, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.cacheDir)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// Kubectl is TryKubectl for a command that must succeed.
func (c *Cluster) Kubectl(t lab.T, args ...string) string {
	t.Helper()
	output, err := c.TryKubectl("", args...)
	lab.Must(t, err)
	return output
}

// Apply applies a manifest with kubectl.
func (c *Cluster) Apply(t lab.T, manifest string, args ...string) {
	t.Helper()
	_, err := c.TryKubectl(manifest, append([]string{"apply", "-f", "-"}, args...)...)
	lab.Must(t, err)
}

// Manifest returns a CircuitBreaker whose spec is given in YAML's flow style.
func Manifest(namespace, name, spec string) string {
	return fmt.Sprintf("apiVersion: signalbox.dev/v1alpha1\nkind: CircuitBreaker\nmetadata: {namespace: %s, name: %s}\nspec: %s\n", namespace, name, spec)
}

// KubeconfigOf returns the path of a kubeconfig with a service account's token.
func (c *Cluster) KubeconfigOf(t lab.T, namespace, account string) string {
	t.Helper()
	return c.KubeconfigAt(t, c.Config.Host, namespace, account)
}

// KubeconfigAt is KubeconfigOf with another way to the API server, such as a proxy.
func (c *Cluster) KubeconfigAt(t lab.T, server, namespace, account string) string {
	t.Helper()
	token := c.Kubectl(t, "create", "token", account, "--namespace", namespace, "--duration", "24h")
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	lab.Must(t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = server
	}
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData, user.Token = nil, nil, strings.TrimSpace(token)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	lab.Must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// Await waits until a CircuitBreaker passes check, and returns it.
func (c *Cluster) Await(t lab.T, namespace, name string, check func(*v1alpha1.CircuitBreaker) error) *v1alpha1.CircuitBreaker {
	t.Helper()
	var cb *v1alpha1.CircuitBreaker
	lab.Eventually(t, func() error {
		cb = new(v1alpha1.CircuitBreaker)
		if err := c.Client.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, cb); err != nil {
			return err
		}
		lab.Must(t, CheckStatus(cb))
		if err := lab.Equal("observedGeneration", cb.Status.ObservedGeneration, cb.Generation); err != nil {
			return err
		}
		return check(cb)
	})
	return cb
}

// HasColor is a check for Await.
func HasColor(want v1alpha1.Color) func(*v1alpha1.CircuitBreaker) error {
	return func(cb *v1alpha1.CircuitBreaker) error { return lab.Equal("status.color", cb.Status.Color, want) }
}
