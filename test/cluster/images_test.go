//go:build cluster

package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// importImages stands in for the images that cannot be pulled. The operator's is
// not among them: the install page pushes that to the registry.
func (n *node) importImages() {
	var values struct{ BundledRedis struct{ Image string } }
	content, err := os.ReadFile(lab.Path("charts", "signalbox", "values.yaml"))
	lab.Must(n.t, err)
	lab.Must(n.t, yaml.Unmarshal(content, &values))
	redis, err := filepath.EvalSymlinks(lab.Tool(n.t, "redis-server"))
	lab.Must(n.t, err)
	busybox := strings.TrimSpace(n.sh("find -H " + lab.Tool(n.t, "node-root") + "/.. -type f -path '*/bin/busybox'"))

	shell := "mkdir bin; cp " + busybox + " bin; for name in sh cat sleep; do ln -s busybox bin/$name; done"
	n.importImage("pause:1", shell, "sleep", "2147483647")
	n.importImage(values.BundledRedis.Image, fmt.Sprintf(
		`%s; ln -s %s bin; for file in %[2]s $(ldd %[2]s | grep -o '/[^ ]*'); do install -D $file .$(realpath -s $file); done`, shell, redis))
	for _, age := range []string{"old", "new"} {
		n.importImage("workload:"+age, "cp $STAGE/workload-"+age+" workload", "/workload")
	}
}

// importImage makes an image of the files that a script puts in an empty directory.
func (n *node) importImage(name, fill string, entrypoint ...string) {
	n.t.Helper()
	dir := "images/" + strings.ReplaceAll(name, ":", "-")
	n.sh("umask 022; mkdir -p " + dir + "/root; cd " + dir + "/root; " + fill + "; tar -cf ../layer.tar .")
	layer, err := os.ReadFile(n.path(dir + "/layer.tar"))
	lab.Must(n.t, err)
	words, err := json.Marshal(entrypoint)
	lab.Must(n.t, err)
	n.write(dir+"/config.json", fmt.Sprintf(
		`{"os": "linux", "architecture": %q, "config": {"Entrypoint": %s, "Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, words, sha256.Sum256(layer)))
	n.write(dir+"/manifest.json", fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name))
	n.sh("tar -C " + dir + " -c manifest.json config.json layer.tar | ctr --namespace k8s.io images import -")
}
