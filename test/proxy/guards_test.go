package proxy_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/sidecar"
)

func TestABadFlagOrRouteIsRefusedByName(t *testing.T) {
	t.Parallel()
	upstream := serve(t, echoTarget)
	taken, route := upstream.Listener.Addr().String(), "--route pay="+upstream.URL
	secure := "--route pay=https://" + taken
	notPEM := filepath.Join(t.TempDir(), "not.pem")
	lab.Must(t, os.WriteFile(notPEM, []byte(secret), 0o600))
	for args, said := range map[string]string{
		"--routes x":                                   "not defined: -routes",
		"--listen 7480":                                "--listen must be a host and a port",
		"--listen 127.0.0.1:70000":                     "--listen must be a host and a port",
		"--listen " + taken:                            "--listen: listen tcp " + taken,
		"--metrics-listen nowhere":                     "--metrics-listen must be",
		"--metrics-listen " + taken:                    "--metrics-listen: listen tcp",
		"--max-permits 0":                              "--max-permits must be at least 1",
		"--max-breakers -1":                            "--max-breakers must not",
		"--drain-timeout 20":                           "flag -drain-timeout",
		"--drain-timeout -1s":                          "--drain-timeout must not",
		"--log-level loud":                             "flag -log-level",
		route + " b=http://u:" + secret + "@" + taken:  "argument 5 belongs to no flag",
		"--route http://u:" + secret + "@" + taken:     "--route number 1: must be NAME=URL",
		route + " --route Pay=" + upstream.URL:         "--route number 2: its name must be lower-case",
		"--route shop/pay=" + upstream.URL:             "add breaker=NAMESPACE/NAME",
		"--route _signalbox=" + upstream.URL:           "its name must be",
		route + " " + route:                            "--route pay is given twice",
		"--route pay=" + taken:                         "--route pay: its URL must be http:// or https://",
		"--route pay=ftp://" + taken:                   "--route pay: its URL must be http:// or https://",
		"--route pay=http://":                          "--route pay: its URL must be http:// or https://",
		"--route pay=http://127.0.0.1:99999":           "--route pay: its URL's port",
		"--route pay=http://u:" + secret + "@" + taken: "--route pay: its URL must have no user or password",
		route + "/?token=" + secret:                    "--route pay: its URL must have no query",
		route + " --listen " + taken:                   "--route pay: its URL is the proxy's own address",
		route + ",retries=3":                           `--route pay: there is no option "retries"`,
		route + ",timeout=2":                           "--route pay: timeout must be a positive duration",
		route + ",timeout=1s,timeout=2s":               "--route pay: timeout is given twice",
		route + ",breaker=a/b/c":                       "--route pay: breaker: a breaker's name looks like",
		route + ",listen=7481":                         "--route pay: listen must be a host and a port",
		route + ",key-header=":                         "--route pay: key-header must be the name of a header",
		route + ",key-header=x-api-key":                "--route pay: key-header X-Api-Key looks like a credential",
		route + ",ca=" + notPEM:                        "--route pay: ca needs an https:// URL",
		secure + ",ca=" + notPEM:                       "holds no PEM certificate",
		secure + ",ca=" + notPEM + ".absent":           "--route pay: ca: open",
	} {
		p := lab.Start(t, []string{"GORACE=atexit_sleep_ms=0", "SIGNALBOX_REDIS_URL="}, program(t), strings.Fields("--listen "+lab.FreeAddr(t)+" "+args)...)
		await(t, "the refusal of "+args, p.Exited())
		if output := p.Output.String(); p.ExitCode() == 0 || !strings.Contains(output, said) || strings.Contains(output, secret) {
			t.Errorf("%s: exit code %d, and %q; want %q", args, p.ExitCode(), output, said)
		}
	}
}

// The flags are only parsed, so nothing listens on these addresses or connects to them.
func TestARouteToTheProxyItselfIsRefusedUnderAnyLocalName(t *testing.T) {
	t.Parallel()
	for args, refused := range map[string]bool{
		"--route pay=http://localhost:7480/pay":                             true,
		"--route pay=http://LocalHost.:07480":                               true,
		"--route pay=http://[::1]:7480 --listen :7480":                      true,
		"--route pay=http://0.0.0.0:7480":                                   true,
		"--route pay=http://127.0.0.1 --listen [::]:80":                     true,
		"--route pay=http://localhost:7481,listen=127.0.0.1:7481":           true,
		"--route pay=http://SELF.invalid:7480 --listen self.invalid:7480":   true,
		"--route pay=http://[::1]:1 --route b=http://b.invalid,listen=:1":   true,
		"--route pay=http://localhost:7481":                                 false,
		"--route pay=https://localhost --listen :80":                        false,
		"--route pay=http://pay.invalid:7480 --listen :7480":                false,
		"--route pay=http://localhost:7480 --listen elsewhere.invalid:7480": false,
	} {
		_, err := sidecar.ParseFlags(strings.Fields(args), io.Discard)
		if (err != nil) != refused || refused && err.Error() != "--route pay: its URL is the proxy's own address" {
			t.Errorf("%s: the error is %v", args, err)
		}
	}
}

func TestAnUpgradeThatCannotBeSentIsTheCallersMistake(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, echoTarget).URL)
	for _, protocol := range []string{"wébsocket", "web\tsocket"} {
		a := dial(t, s.Addr, "GET /pay HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n").answer()
		wantError(t, a, http.StatusBadRequest, "BadRequest")
		wantIn(t, a.body, "Upgrade")
	}
}

func TestHelpListsTheOptionsAndTheLoopbackDefault(t *testing.T) {
	t.Parallel()
	p := lab.Start(t, nil, program(t), "--help")
	want(t, "the exit code", p.ExitCode(), 0)
	wantIn(t, p.Output.String(), `(default "127.0.0.1:7480")`, "key-header=", "SIGNALBOX_REDIS_URL")
}

func TestNoRequestReachesAnyAddressButItsRoutesUpstream(t *testing.T) {
	t.Parallel()
	bystander, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer func() { _ = bystander.Close() }()
	var reached atomic.Int64
	go func() {
		for conn, err := bystander.Accept(); err == nil; conn, err = bystander.Accept() {
			reached.Add(1)
			_ = conn.Close()
		}
	}()
	other := bystander.Addr().String()
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://"+other)
		w.Header().Set("Got", r.Host+" "+r.RequestURI)
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	own, monitor := lab.FreeAddr(t), lab.FreeAddr(t)
	s := start(t, never, "--route", "pay="+upstream.URL+",listen="+own, "--route", "v1="+upstream.URL+"/v1", "--metrics-listen", monitor)
	ask := func(addr, line string) answer {
		return dial(t, addr, line+" HTTP/1.1\r\nHost: "+other+"\r\nX-Forwarded-Host: "+other+"\r\n\r\n").answer()
	}

	for _, addr := range []string{s.Addr, own, monitor} {
		for _, line := range []string{
			"CONNECT " + other, "CONNECT /pay/", "GET http://" + other + "/pay/x", "GET http://" + other, "GET https://u@" + other + "/", "GET " + upstream.URL + "/pay/x", "GET pay:x",
		} {
			wantError(t, ask(addr, line), http.StatusBadRequest, "BadRequest")
		}
	}
	for _, path := range []string{"/", "//" + other + "/pay", "/" + other, "/pay@" + other, "/pay." + other, "/payments", "/pay%2Fx", "/%70ay", "/x/../pay", "/_signalbox/v2"} {
		wantError(t, ask(s.Addr, "GET "+path), http.StatusNotFound, "NoRoute")
	}
	for _, path := range []string{"/../admin", "/a/%2e%2E/%2e%2e/admin", "/..%2Fadmin", "/..;/admin", `/..\admin`} {
		wantError(t, ask(s.Addr, "GET /v1"+path), http.StatusBadRequest, "BadRequest")
	}
	for _, path := range []string{"/x", "//" + other + "/x", "///" + other, "/@" + other, "/http://" + other, "/../v1/x", "/%2F%2F" + other, "/x?" + other} {
		wanted := upstream.Listener.Addr().String() + " " + path
		want(t, "what the upstream got", ask(s.Addr, "GET /pay"+path).header.Get("Got"), wanted)
		want(t, "what it got from the route's own listener", ask(own, "GET "+path).header.Get("Got"), wanted)
	}
	for path, status := range map[string]int{"/pay/x": 404, "/v1/breakers/pay": 404, "/_signalbox/v1/breakers/pay": 404, "/healthz": 200, "/metrics": 200} {
		want(t, "the status of "+path+" on --metrics-listen", ask(monitor, "GET "+path).status, status)
	}
	want(t, "the connections to the other address", reached.Load(), 0)
}
