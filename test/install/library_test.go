package install

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

const consumer = `package main

import (
	"context"
	"fmt"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func main() {
	client, _ := breaker.New()
	b, _ := client.Breaker(context.Background(), "payments", breaker.WithConfig(breaker.Config{Trip: breaker.Trip{Failures: 5}}))
	for range 5 {
		_ = b.Do(context.Background(), func(context.Context) error { return fmt.Errorf("down") })
	}
	fmt.Print(b.Color())
}
`

// service runs a script in a new module that uses the library, with the checkout's
// path as $1, and returns what it prints.
func service(t *testing.T, script string, env ...string) string {
	app := t.TempDir()
	writeFile(t, filepath.Join(app, "main.go"), consumer)
	// The checkout's sums and -mod=mod do the work of "go mod tidy", which would
	// also download what the tests of dependencies import.
	setup := `cd "$0"; go mod init example.com/app; cat "$1/go.sum" "$1/pkg/go.sum" >go.sum; `
	return run(t, append(env, "SIGNALBOX_REDIS_URL="), "sh", "-ec", setup+script, app, lab.Path())
}

// documented returns the line of the install page that begins with the words.
func documented(t *testing.T, words string) string {
	line := regexp.MustCompile(`(?m)^` + words + ` .*`).FindString(readFile(t, lab.Path("docs", "install.md")))
	return strings.Replace(line, "../signalbox", `"$1"`, 1) + "; "
}

var runService = "go run -mod=mod -race=" + strconv.FormatBool(lab.Race) + " ."

func TestAnotherModuleUsesTheLibraryFromAClone(t *testing.T) {
	t.Parallel()
	lab.Must(t, lab.Equal("the color", service(t, documented(t, "go mod edit")+runService), "Red"))
}

func TestGoGetFetchesTheLibraryFromAGitURL(t *testing.T) {
	t.Parallel()
	server, home := t.TempDir(), t.TempDir()
	run(t, nil, "sh", "-ec", `cd "$0"; cp -R "$1" pkg; git init -qb main; git add .; git -c user.name=test -c user.email=test@example.com commit -qm copy`,
		server, lab.Path("pkg"))
	// A module cache of its own holds no earlier copy, and is filled from the usual one.
	usual := strings.TrimSpace(run(t, nil, "go", "env", "GOMODCACHE"))
	proxies := "file://" + filepath.Join(usual, "cache", "download") + "," + strings.TrimSpace(run(t, nil, "go", "env", "GOPROXY"))
	linked := service(t, documented(t, "git config")+documented(t, `GOPRIVATE=\S+`)+`go list -mod=mod -deps .`,
		"GIT_URL=file://"+server, "GIT_CONFIG_GLOBAL="+filepath.Join(home, "gitconfig"), "GOPRIVATE=github.com/signalbox-dev/signalbox",
		"GOMODCACHE="+filepath.Join(home, "modules"), "GOPROXY="+proxies, "GOFLAGS=-modcacherw")
	lab.Must(t, lab.Equal("linking the library", strings.Contains(linked, "signalbox/pkg/breaker\n"), true))
}

func TestTheLibraryLeavesAServicesOwnVersionsAlone(t *testing.T) {
	t.Parallel()
	versions := service(t, `go mod edit -require k8s.io/client-go@v0.34.1 -require google.golang.org/grpc@v1.72.1; `+documented(t, "go mod edit")+
		`go list -mod=mod -deps . >/dev/null; go list -mod=mod -m k8s.io/client-go google.golang.org/grpc`)
	lab.Must(t, lab.Equal("the versions", strings.TrimSpace(versions), "k8s.io/client-go v0.34.1\ngoogle.golang.org/grpc v1.72.1"))
}
