package lab

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Postgres is a PostgreSQL server whose user "postgres" needs no password.
type Postgres struct {
	*Process
	// URL is that user's, for the database "postgres".
	URL string

	t       T
	program string
	args    []string
}

// StartPostgres starts a new server, with settings such as "max_connections=5".
func StartPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	data, addr := t.TempDir(), FreeAddr(t)
	initdb := startWith(t, notRoot(), nil, Tool(t, "initdb"),
		"--pgdata", data, "--username", "postgres", "--auth", "trust", "--no-sync", "--no-locale", "--encoding", "UTF8")
	Must(t, Equal("initdb's exit code", initdb.ExitCode(), 0))

	host, port, _ := net.SplitHostPort(addr)
	p := &Postgres{URL: "postgres://postgres@" + addr + "/postgres?sslmode=disable", t: t, program: Tool(t, "postgres")}
	p.args = []string{"-D", data, "-h", host, "-p", port, "-k", "", "-F", "-c", "shared_buffers=8MB"}
	for _, setting := range settings {
		p.args = append(p.args, "-c", setting)
	}
	p.Start()
	return p
}

// notRoot has PostgreSQL, which refuses to run as root, see another user id. In a
// user namespace it can still read a checkout that only root may.
func notRoot() *syscall.SysProcAttr {
	attributes := childAttributes()
	if os.Geteuid() == 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: 1, HostID: 0, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: 1, HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// Start starts a stopped server, with the data that it had.
func (p *Postgres) Start() {
	p.t.Helper()
	process := startWith(p.t, notRoot(), nil, p.program, p.args...)
	p.Process = process
	p.t.Cleanup(func() { // killed, it would leave its sessions and its shared memory behind
		select {
		case <-process.Exited():
		default:
			p.Thaw()
			process.Signal(syscall.SIGQUIT)
			<-process.Exited()
		}
	})
	Eventually(p.t, func() error {
		return Equal("being ready", strings.Contains(process.Output.String(), "ready to accept connections"), true)
	})
}

// Stop ends every session and shuts the server down.
func (p *Postgres) Stop() {
	p.Signal(syscall.SIGINT)
	<-p.Exited()
}

// Drain has the server refuse new sessions, and shut down when the last one ends.
func (p *Postgres) Drain() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	Eventually(p.t, func() error {
		return Equal("draining", strings.Contains(p.Output.String(), "received smart shutdown request"), true)
	})
}

// Freeze stops the server and each of its sessions where they are.
func (p *Postgres) Freeze() {
	p.t.Helper()
	Eventually(p.t, func() (err error) {
		for pid, state := range p.states() {
			if state != "T" && state != "Z" {
				_, err = syscall.Kill(pid, syscall.SIGSTOP), fmt.Errorf("process %d is still running", pid)
			}
		}
		return err
	})
}

// Thaw undoes Freeze.
func (p *Postgres) Thaw() {
	for pid := range p.states() {
		_ = syscall.Kill(pid, syscall.SIGCONT) // unless it has ended
	}
}

// states returns the state of the server's process and of each of its children.
func (p *Postgres) states() map[int]string {
	states, server := make(map[int]string), strconv.Itoa(p.PID())
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, file := range files {
		content, _ := os.ReadFile(file) // empty if the process has ended
		id, rest, _ := strings.Cut(string(content), " (postgres) ")
		if fields := strings.Fields(rest); len(fields) > 1 && (id == server || fields[1] == server) {
			pid, _ := strconv.Atoi(id)
			states[pid] = fields[0]
		}
	}
	return states
}
