// Package docs_test holds the manual to the code. Its manifests are applied by
// test/e2e, which has an API server.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

var (
	goBlock    = regexp.MustCompile("(?s)```go\n(.*?)```")
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9 -]`)
	makeTarget = regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)")
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(content)
}

// eachMatch calls check with each match on each page, and fails if there is none.
func eachMatch(t *testing.T, pattern *regexp.Regexp, check func(page string, match []string)) {
	found := false
	for _, glob := range []string{"*.md", "docs/*.md"} {
		pages, err := filepath.Glob(lab.Path(glob))
		lab.Must(t, err)
		for _, page := range pages {
			for _, match := range pattern.FindAllStringSubmatch(read(t, page), -1) {
				found = true
				check(page, match)
			}
		}
	}
	lab.Must(t, lab.Equal("having found any", found, true))
}

func TestEveryGoBlockIsInACompiledExample(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples string
	for _, dir := range []string{"pkg", "examples"} {
		lab.Must(t, filepath.WalkDir(lab.Path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.Name() == "example_test.go" || dir == "examples" && entry.Name() == "main.go") {
				examples += squeeze(read(t, path))
			}
			return err
		}))
	}
	eachMatch(t, goBlock, func(page string, match []string) {
		if !strings.Contains(examples, squeeze(match[1])) {
			t.Errorf("%s has Go that is in no example:\n%s", page, match[1])
		}
	})
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	eachMatch(t, link, func(page string, match []string) {
		target, anchor := page, match[2]
		if match[1] != "" {
			target = filepath.Join(filepath.Dir(page), match[1])
		}
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: %v", page, err)
			return
		}
		if anchor == "" {
			return
		}
		for _, h := range heading.FindAllStringSubmatch(read(t, target), -1) {
			if strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
				return
			}
		}
		t.Errorf("%s: %s has no heading #%s", page, target, anchor)
	})
}

func TestEveryMakeTargetExists(t *testing.T) {
	makefile := read(t, lab.Path("Makefile"))
	eachMatch(t, makeTarget, func(page string, match []string) {
		if !strings.Contains(makefile, "\n"+match[1]+":") {
			t.Errorf("%s: there is no make %s", page, match[1])
		}
	})
}
