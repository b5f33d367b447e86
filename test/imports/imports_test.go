// Package imports_test holds the module to its layout: what each package may
// import, and what a program that uses the library ends up linking. It imports
// only the standard library.
package imports_test

import (
	"errors"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/signalbox-dev/signalbox/"
	root   = "../.."
)

var (
	kubernetes = []string{"k8s.io", "sigs.k8s.io"}
	grpc       = []string{"google.golang.org/grpc"}
	prometheus = []string{"github.com/prometheus"}
	protobuf   = []string{"google.golang.org/protobuf"}
)

// under reports whether path is one of the trees, or inside one.
func under(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

func standard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

// read parses one of the module's packages. Reading its files here, and not only
// through "go list", is what makes the test cache notice an edit.
func read(t *testing.T, dir string) *build.Package {
	t.Helper()
	pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// linked returns every package that "go list -deps" finds for args.
func linked(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, args...)...)
	list.Dir, list.Stderr = root, &stderr
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	return strings.Fields(string(out))
}

func TestLibraryLinksOnlyWhatItsUserAskedFor(t *testing.T) {
	for _, c := range []struct {
		args   string
		needs  string // shows that the listing goes deep enough
		banned []string
	}{
		{"-test " + module + "pkg/...", "pgregory.net/rapid", kubernetes},
		{module + "pkg/breaker", "github.com/redis/go-redis/v9", slices.Concat(kubernetes, grpc, prometheus, protobuf, []string{"testing"})},
		{module + "pkg/breaker/breakerhttp", "net/http", slices.Concat(grpc, prometheus, protobuf)},
		{module + "pkg/breaker/breakersql", "database/sql", slices.Concat(grpc, prometheus, protobuf, []string{"github.com/jackc", "github.com/lib"})},
		{module + "pkg/breaker/breakertest", module + "pkg/internal/rig", slices.Concat(grpc, prometheus, protobuf)},
		{module + "pkg/breaker/breakergrpc", "google.golang.org/grpc", prometheus},
		{module + "pkg/breaker/breakerprom", "github.com/prometheus/client_golang/prometheus", grpc},
		{module + "cmd/signalbox-proxy", "net/http/httputil", kubernetes},
	} {
		deps := linked(t, strings.Fields(c.args)...)
		if !slices.Contains(deps, c.needs) {
			t.Errorf("%s does not list %s", c.args, c.needs)
		}
		if i := slices.IndexFunc(deps, func(dep string) bool { return under(dep, c.banned...) }); i >= 0 {
			t.Errorf("%s links %s", c.args, deps[i])
		}
	}
}

func TestSmallPackagesImportOnlyWhatTheyNeed(t *testing.T) {
	const breaker = module + "pkg/breaker"
	const adapter, answer, rpc = module + "pkg/internal/adapter", module + "pkg/internal/answer", "google.golang.org/grpc"
	const circuit, pulse = module + "pkg/core/circuit", module + "pkg/internal/pulse"
	for dir, allowed := range map[string][]string{
		"pkg/internal/pulse":      {circuit, module + "pkg/core/stopwatch"},
		"pkg/internal/adapter":    {breaker, circuit, pulse},
		"pkg/breaker/breakerhttp": {breaker, adapter, answer, circuit, pulse},
		"pkg/breaker/breakersql":  {breaker, adapter, answer},
		"pkg/breaker/breakergrpc": {
			breaker, adapter, answer, rpc, rpc + "/codes", rpc + "/connectivity", rpc + "/metadata", rpc + "/status",
			"google.golang.org/genproto/googleapis/rpc/errdetails",
		},
		"pkg/breaker/breakerprom": {breaker, "github.com/prometheus/client_golang/prometheus"},
		"pkg/breaker/breakertest": {breaker, module + "pkg/internal/rig", module + "pkg/core/stopwatch"},
		"pkg/core/text":           nil,
		"pkg/internal/sparse":     nil,
	} {
		for _, path := range read(t, dir).Imports {
			if !standard(path) && !slices.Contains(allowed, path) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

func TestPurePackagesDoNoIOAndReadNoClock(t *testing.T) {
	allowed := []string{"cmp", "errors", "fmt", "iter", "maps", "math", "slices", "strconv", "strings", "sync", "time", "math/rand/v2",
		module + "pkg/core/circuit", module + "pkg/internal/sparse", module + "pkg/skew"}
	impure := regexp.MustCompile(`^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)|rand\.(N|(Int|Uint|Float|Perm|Shuffle|Exp|Norm).*)|fmt\.(Print|Fprint|Scan|Fscan).*)$`)
	for _, dir := range []string{"pkg/core/circuit", "pkg/core/protocol", "pkg/skew"} {
		pkg, files := read(t, dir), token.NewFileSet()
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				var fault string
				switch node := node.(type) {
				case *ast.ImportSpec: // under another name, its uses would go unseen below
					if node.Name != nil || !slices.Contains(allowed, strings.Trim(node.Path.Value, `"`)) {
						fault = "imports " + node.Path.Value
					}
				case *ast.GoStmt:
					fault = "starts a goroutine"
				case *ast.SelectorExpr:
					if x, ok := node.X.(*ast.Ident); ok && impure.MatchString(x.Name+"."+node.Sel.Name) {
						fault = "uses " + x.Name + "." + node.Sel.Name
					}
				}
				if fault != "" {
					t.Errorf("%s %s", files.Position(node.Pos()), fault)
				}
			}
		}
	}
}

// layers is the layout, bottom first. A package may import only from the layers
// below its own. The rest, such as programs and the lab, lie on top of all these.
var layers = [][]string{
	{"pkg/core", "pkg/core/circuit", "pkg/core/text", "pkg/internal/sparse", "internal/version", "pkg/skew"},
	{"pkg/core/protocol", "pkg/core/stopwatch"},
	{"pkg/internal/rig", "pkg/internal/answer", "pkg/internal/pulse", "pkg/core/store"},
	{"pkg/breaker"},
	{"pkg/internal/adapter"},
	{"pkg/breaker/breakergrpc", "pkg/breaker/breakerhttp", "pkg/breaker/breakerprom", "pkg/breaker/breakersql", "pkg/breaker/breakertest"},
	{"api/v1alpha1"},
	{"controllers"},
}

func layerOf(dir string) int {
	if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) }); i >= 0 {
		return i
	}
	return len(layers)
}

func TestArrowsPointDownOnly(t *testing.T) {
	for i, layer := range layers {
		for _, dir := range layer {
			for _, path := range read(t, dir).Imports {
				if to, ours := strings.CutPrefix(path, module); ours && layerOf(to) >= i {
					t.Errorf("%s imports %s, which is not below it", dir, to)
				}
			}
		}
	}
}

func TestEveryPublicPackageHasALayer(t *testing.T) {
	err := filepath.WalkDir(filepath.Join(root, "pkg"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" {
			return err
		}
		dir, err := filepath.Rel(root, filepath.Dir(path))
		if err == nil && layerOf(filepath.ToSlash(dir)) == len(layers) {
			err = errors.New(dir + " is in no layer")
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestShippedProgramsLeaveTheLabOut(t *testing.T) {
	deps := linked(t, "./cmd/...")
	if !slices.Contains(deps, module+"controllers") {
		t.Errorf("./cmd/... does not list the controllers")
	}
	if i := slices.IndexFunc(deps, func(dep string) bool { return under(dep, module+"internal/lab") }); i >= 0 {
		t.Errorf("./cmd/... links %s", deps[i])
	}
}
