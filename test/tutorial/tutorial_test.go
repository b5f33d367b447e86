// Package tutorial_test types the commands of docs/tutorial.md into a shell, and holds
// what they print to what the page shows.
package tutorial_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A command that only looks is repeated until it shows what it should, as a reader would.
	onlyLooks = regexp.MustCompile(`^(tail|kubectl get|kubectl signalbox (status|explain|history))\b`)
	// varying is what differs from run to run: numbers, lengths of time, and the page's token.
	varying = regexp.MustCompile(`token=\w+|\d[\d.,ms]*`)
)

// step is a command, and the lines that the page shows beneath it.
type step struct {
	command string
	output  []string
}

func readSteps(t *testing.T) (steps []step) {
	page, err := os.ReadFile(lab.Path("docs", "tutorial.md"))
	lab.Must(t, err)
	// The reader's port may be taken here.
	text := strings.ReplaceAll(string(page), "127.0.0.1:7490", lab.FreeAddr(t))
	for _, block := range consoleBlock.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: strings.TrimSpace(command)})
			} else {
				last := &steps[len(steps)-1]
				last.output = append(last.output, line)
			}
		}
	}
	return steps
}

// check compares output with the page's, apart from spacing and what varies. Zero is not
// any number, and a line of "..." stands for any text.
func (s step) check(output string) error {
	shape := func(text string) string {
		return varying.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(found string) string {
			if found == "0" {
				return found
			}
			return "#"
		})
	}
	var parts []string
	for part := range strings.SplitSeq(strings.Join(s.output, ""), "...\n") {
		parts = append(parts, regexp.QuoteMeta(shape(part)))
	}
	if !regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(shape(output)) {
		return fmt.Errorf("$ %s\n%sbut the tutorial shows:\n%s", s.command, output, strings.Join(s.output, ""))
	}
	return nil
}

func TestTutorial(t *testing.T) {
	steps := readSteps(t)
	sandbox := steps[0]
	first := openTerminal(t)
	first.enter(sandbox.command)
	lab.Within(t, buildTime, func() error { return sandbox.check(first.printed()) })

	second := openTerminal(t)
	for _, s := range steps[1:] {
		second.run(s.command)
		lab.Within(t, 2*lab.Patience, func() error {
			err := s.check(second.printed())
			if err != nil && onlyLooks.MatchString(s.command) {
				time.Sleep(500 * time.Millisecond)
				second.run(s.command)
			}
			return err
		})
		t.Logf("$ %s\n%s", s.command, second.printed())
	}
}
