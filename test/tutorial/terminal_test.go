package tutorial_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// buildTime is how long a command may take, since some compile.
const buildTime = 5 * time.Minute

// prompt is what the shell prints after each command, with its exit code.
const prompt = "<exit %s>"

// terminal is a bash in the checkout.
type terminal struct {
	t      *testing.T
	input  io.Writer
	output lab.Buffer
	// start is where the last command's output begins.
	start int
}

func openTerminal(t *testing.T) *terminal {
	term := &terminal{t: t}
	shell := exec.Command("bash", "--norc")
	shell.Dir, shell.Stdout, shell.Stderr = lab.Path(), &term.output, &term.output
	// Builds share this test's compiled packages, and make does not know of one that runs the test.
	shell.Env = append(os.Environ(), fmt.Sprintf("GOFLAGS=%s -race=%t", os.Getenv("GOFLAGS"), lab.Race), "MAKEFLAGS=", "MAKELEVEL=")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.WaitDelay = lab.Patience
	input, err := shell.StdinPipe()
	lab.Must(t, err)
	lab.Must(t, shell.Start())
	term.input = input
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGHUP) // as closing a terminal does
		_ = shell.Wait()                                     // for all that hold its output
	})
	return term
}

// enter types a command, and does not wait for it.
func (term *terminal) enter(command string) {
	term.start = len(term.output.String())
	_, err := fmt.Fprintf(term.input, "%s\nprintf '%s' $?\n", command, prompt)
	lab.Must(term.t, err)
}

// run types a command that must succeed, and waits for the next prompt.
func (term *terminal) run(command string) {
	term.enter(command)
	beforeCode, _, _ := strings.Cut(prompt, "%")
	lab.Within(term.t, buildTime, func() error {
		return lab.Equal("the end of "+command, strings.Contains(term.output.String()[term.start:], beforeCode), true)
	})
	if strings.Contains(term.printed(), beforeCode) {
		term.t.Fatalf("$ %s\n%s", command, term.printed())
	}
}

// printed returns the output since the last command was typed.
func (term *terminal) printed() string {
	return strings.Replace(term.output.String()[term.start:], fmt.Sprintf(prompt, "0"), "", 1)
}
