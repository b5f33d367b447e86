package install

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// namespace is the release's. It is not the usual one, to show up any place
// that assumes so.
const namespace = "platform"

var chart = lab.Path("charts", "signalbox")

// site is a cluster to install into, and the image to run there.
type site struct {
	*kubelab.Cluster
	image *image
}

// TestOnACluster shares one API server. A cluster has one operator, so the
// stories take turns.
func TestOnACluster(t *testing.T) {
	t.Parallel()
	s := &site{kubelab.StartEmpty(t), buildImage(t)}
	s.Kubectl(t, "create", "namespace", namespace)
	s.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")

	t.Run("InstallUpgradeUninstall", s.testLifecycle)
	t.Run("OwnRedisOverTLS", s.testOwnRedis)
	t.Run("EachNamespaceReachesOnlyItsOwn", s.testCredentials)
	t.Run("UsersOfAnOwnRedis", s.testOwnRedisUsers)
	t.Run("Permissions", s.testPermissions)
	t.Run("HelmWaitsForTheOperatorAndNotForGreen", s.testHelmWait)
	t.Run("HealthInEachState", s.testHealth)
	t.Run("KustomizeBaseIsAccepted", s.testKustomizeBase)
}

// try runs a program, and returns its standard output.
func try(env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(program), err, &stderr)
	}
	return string(output), err
}

func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	output, err := try(env, program, args...)
	lab.Must(t, err)
	return output
}

// env points tools at this cluster, and away from the user's own settings.
func (s *site) env() []string {
	dir := filepath.Dir(s.Kubeconfig)
	return []string{
		"KUBECONFIG=" + s.Kubeconfig, "KUBECACHEDIR=" + dir, "HELM_CACHE_HOME=" + dir, "HELM_CONFIG_HOME=" + dir, "HELM_DATA_HOME=" + dir,
		"HELM_KUBECONTEXT=", "HELM_NAMESPACE=default", "PATH=" + lab.Path("bin") + ":" + os.Getenv("PATH"),
	}
}

func (s *site) helm(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, s.env(), lab.Tool(t, "helm"), args...)
}

// install installs a chart as the release signalbox, and returns the notes. The
// release and all breakers go when the test ends.
func (s *site) install(t *testing.T, chart string, args ...string) string {
	t.Helper()
	notes := s.helm(t, append([]string{"install", "signalbox", chart, "--namespace", namespace}, args...)...)
	t.Cleanup(func() {
		s.helm(t, "uninstall", "signalbox", "--namespace", namespace, "--ignore-not-found")
		s.Kubectl(t, "delete", "circuitbreakers", "--all", "--namespace", "default")
	})
	s.Kubectl(t, "wait", "--for=condition=Established", "crd/circuitbreakers.signalbox.dev")
	return notes
}

func (s *site) get(t *testing.T, namespace, name string, into client.Object) {
	t.Helper()
	lab.Must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into))
}

// template renders the chart with no cluster.
func template(t *testing.T, args ...string) (string, error) {
	return try([]string{"KUBECONFIG=" + os.DevNull}, lab.Tool(t, "helm"), append([]string{"template", "signalbox", chart}, args...)...)
}

// objects parses manifests, by "Kind/name".
func objects(t *testing.T, manifests string) map[string]*unstructured.Unstructured {
	t.Helper()
	all := make(map[string]*unstructured.Unstructured)
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		o := new(unstructured.Unstructured)
		err := decoder.Decode(&o.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		lab.Must(t, err)
		if o.Object != nil {
			all[o.GetKind()+"/"+o.GetName()] = o
		}
	}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	lab.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(content)
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one with %q", err, words)
	}
}
