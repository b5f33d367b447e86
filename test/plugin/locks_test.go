package plugin_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// helmApply installs or upgrades a release that holds one manifest.
func (in *install) helmApply(t *testing.T, namespace, manifest string) {
	t.Helper()
	dir := t.TempDir()
	lab.Must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	lab.Must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600))
	lab.Must(t, os.WriteFile(filepath.Join(dir, "templates", "breaker.yaml"), []byte(manifest), 0o600))
	helm := exec.Command(lab.Tool(t, lab.Helm), "upgrade", "--install", "app", dir, "--namespace", namespace)
	home := t.TempDir()
	helm.Env = []string{"KUBECONFIG=" + in.Kubeconfig, "HOME=" + home}
	if output, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("helm: %v: %s", err, output)
	}
}

func testTwoLocks(t *testing.T, in *install) {
	for namespace, apply := range map[string]func(manifest string){
		"client-side": func(manifest string) { in.Apply(t, manifest) },
		"server-side": func(manifest string) { in.Apply(t, manifest, "--server-side") },
		"helm":        func(manifest string) { in.helmApply(t, "helm", manifest) },
	} {
		in.namespace(t, namespace)
		sync := func(spec string, color v1alpha1.Color) {
			t.Helper()
			apply(kubelab.Manifest(namespace, "payments", spec))
			in.Await(t, namespace, "payments", kubelab.HasColor(color))
		}
		sync("{window: 30s}", v1alpha1.ColorGreen)
		pod := in.attach(t, namespace, "node-a")

		// A lock that has ended lends the manifest's nothing.
		in.succeeds(t, "lock payments --color red --for 3s -n "+namespace)
		in.Await(t, namespace, "payments", kubelab.HasColor(v1alpha1.ColorGreen))
		sync("{lock: {color: Red}}", v1alpha1.ColorRed)
		lab.Eventually(t, pod.Rejects)

		// One in force wins, whatever the manifest comes to say, and unlock lifts only it.
		in.succeeds(t, "lock payments --color green -n "+namespace).complains("Yours wins")
		sync("{lock: {color: Red, reason: edited}}", v1alpha1.ColorGreen)
		lab.Eventually(t, lab.All(breaker.Green, pod))
		in.succeeds(t, "unlock payments -n "+namespace).complains().prints("has no emergency lock, but is locked Red with no end by a manifest")
		lab.Eventually(t, pod.Rejects)
		sync("{window: 30s}", v1alpha1.ColorGreen)
	}
}

// testLeftoverLock writes spec.lock as release 0.1.0 of the plugin did.
func testLeftoverLock(t *testing.T, in *install) {
	in.ready(t, "leftover", "payments", "{}")
	leave := func(lock string, color v1alpha1.Color) {
		in.Apply(t, kubelab.Manifest("leftover", "payments", "{lock: "+lock+"}"), "--server-side", "--field-manager", "signalbox-plugin", "--force-conflicts")
		in.Await(t, "leftover", "payments", kubelab.HasColor(color))
	}
	gone := func() {
		t.Helper()
		lab.Must(t, lab.Equal("spec.lock", in.get(t, "leftover", "payments").Spec.Lock, nil))
	}
	leave("{color: Red}", v1alpha1.ColorRed)
	in.succeeds(t, "unlock payments -n leftover").complains().prints("is unlocked, and Green")
	gone()

	leave(`{color: Red, until: "2020-01-01T00:00:00Z"}`, v1alpha1.ColorGreen)
	in.succeeds(t, "doctor -n leftover").prints("left an ended lock", "unlock payments -n leftover")
	in.succeeds(t, "lock payments -n leftover --color red")
	gone()
}
