//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// releaseCommit is release 0.1.0.
const releaseCommit = "2b14fcd"

// buildRelease returns a directory with the release's source, and its programs
// signalbox and pod in bin/. The path is always the same, so that Go's cache serves it.
func buildRelease(t *testing.T) string {
	t.Helper()
	dir := lab.Path("bin", "_release")
	run := func(in string, command ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = in
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v: %s(this test needs commit %s, so a clone with its history)", command, err, output, releaseCommit)
		}
	}
	archive := filepath.Join(t.TempDir(), "release.tar")
	run(lab.Path(), "git", "archive", "--output", archive, releaseCommit)
	lab.Must(t, os.RemoveAll(dir))
	lab.Must(t, os.CopyFS(filepath.Join(dir, "cmd", "pod"), os.DirFS(filepath.Join("testdata", "pod"))))
	run(dir, "tar", "-xf", archive)
	run(dir, "go", "build", "-buildvcs=false", fmt.Sprint("-race=", lab.Race), "-o", "bin/", "./cmd/signalbox", "./cmd/pod")
	return dir
}

// oldPod is a running testdata/pod.
type oldPod struct {
	*lab.Process
	t    *testing.T
	addr string
}

// answer is what an oldPod says of one breaker.
type answer struct {
	Ran int
	breaker.Metadata
}

func startOldPod(t *testing.T, release, redisURL string) *oldPod {
	t.Helper()
	p := &oldPod{t: t, addr: lab.FreeAddr(t)}
	p.Process = lab.Start(t, nil, filepath.Join(release, "bin", "pod"), p.addr, redisURL)
	return p
}

// call makes good calls and then failing ones.
func (p *oldPod) call(name string, successes, failures int) (a answer) {
	p.t.Helper()
	var page string
	lab.Eventually(p.t, func() (err error) {
		page, err = lab.Get(fmt.Sprintf("http://%s/%s?ok=%d&fail=%d", p.addr, name, successes, failures), "", nil)
		return err
	})
	lab.Must(p.t, json.Unmarshal([]byte(page), &a))
	return a
}

func (p *oldPod) awaitShared(name string, shared bool) {
	p.t.Helper()
	lab.Eventually(p.t, func() error { return lab.Equal("the old pod sharing "+name, p.call(name, 0, 0).Shared, shared) })
}
