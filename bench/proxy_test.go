package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

var wrkTurns = flag.Int("turns", 5, "how many runs of a second BenchmarkProxy gives each proxy, with each body")

// shippedProxy is the program as it goes into the image. hack/bench.sh builds it.
func shippedProxy(b *testing.B) string {
	return lab.Tool(b, "linux-"+runtime.GOARCH+"/signalbox-proxy")
}

// With no master process nginx stays the user that ran it. It only insists that the one named exists.
const nginxConfig = `daemon off; master_process off; user root; pid %[1]s/nginx.pid; error_log stderr;
events {}
http {
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
  %[2]s
}`

const (
	nginxUpstream = `sendfile on; open_file_cache max=10; server { listen %s; root %s; }`
	nginxProxy    = `upstream u { server %[2]s; keepalive 256; keepalive_requests 1000000000; }
  server { listen %[1]s; location / { proxy_pass http://u; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k; } }`
	traefikRoutes = `http:
  routers: {files: {rule: "PathPrefix(` + "`/files`" + `)", service: files, middlewares: [breaker]}}
  middlewares: {breaker: {circuitBreaker: {expression: "ResponseCodeRatio(500, 600, 0, 600) > 0.5"}}}
  services: {files: {loadBalancer: {servers: [{url: "http://%s"}]}}}`
	caddyfile = `{
	admin off
	auto_https off
	persist_config off
}
http://%s {
	bind 127.0.0.1
	reverse_proxy %s {
		transport http {
			keepalive_idle_conns_per_host 256
		}
	}
}`
)

// rack starts the programs of one comparison.
type rack struct {
	b *testing.B
	// The cores of the proxies, and of wrk and the upstream, as taskset lists them.
	proxyCores, otherCores string
}

func (r rack) write(name, content string) string {
	path := filepath.Join(r.b.TempDir(), name)
	lab.Must(r.b, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (r rack) start(cores, addr string, env []string, command ...string) {
	lab.Start(r.b, env, "taskset", append([]string{"--cpu-list", cores}, command...)...)
	lab.Eventually(r.b, func() error {
		_, err := lab.Get("http://"+addr+"/files/1KB", "", nil)
		return err
	})
}

func (r rack) startNginx(cores, addr, server string) {
	r.start(cores, addr, nil, lab.Tool(r.b, "nginx"), "-e", "stderr", "-c", r.write("nginx.conf", fmt.Sprintf(nginxConfig, r.b.TempDir(), server)))
}

func (r rack) startUpstream() string {
	root, addr := r.b.TempDir(), lab.FreeAddr(r.b)
	lab.Must(r.b, os.Mkdir(root+"/files", 0o755))
	lab.Must(r.b, os.WriteFile(root+"/files/1KB", make([]byte, 1<<10), 0o644))
	lab.Must(r.b, os.WriteFile(root+"/files/1MB", make([]byte, 1<<20), 0o644))
	r.startNginx(r.otherCores, addr, fmt.Sprintf(nginxUpstream, addr, root))
	return addr
}

var proxies = []string{"signalbox", "traefik", "caddy", "nginx"}

func (r rack) startProxy(name, upstream string) string {
	b, addr := r.b, lab.FreeAddr(r.b)
	switch name {
	case "signalbox":
		redis := lab.StartRedis(b)
		resource := lab.Define(b, lab.OpenStore(b, redis.URL()), "files", circuit.Spec{})
		r.start(r.proxyCores, addr, []string{"SIGNALBOX_REDIS_URL=" + redis.URL(), "POD_NAMESPACE=default"},
			shippedProxy(b), "--listen", addr, "--route", "files=http://"+upstream+"/files")
		resource.AwaitClients(1)
	case "traefik":
		r.start(r.proxyCores, addr, nil, lab.Tool(b, name), "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
			"--entryPoints.web.address="+addr, "--providers.file.filename="+r.write("routes.yaml", fmt.Sprintf(traefikRoutes, upstream)))
	case "caddy":
		r.start(r.proxyCores, addr, []string{"XDG_DATA_HOME=" + b.TempDir(), "XDG_CONFIG_HOME=" + b.TempDir()},
			lab.Tool(b, name), "run", "--config", r.write("Caddyfile", fmt.Sprintf(caddyfile, addr, upstream)))
	case "nginx":
		r.startNginx(r.proxyCores, addr, fmt.Sprintf(nginxProxy, addr, upstream))
	}
	return addr
}

var (
	wrkRate = regexp.MustCompile(`Requests/sec:\s+(\S+)`)
	wrkP99  = regexp.MustCompile(`(?m)^\s+99%\s+(\S+)`)
)

func (r rack) wrk(b *testing.B, url string, span time.Duration) (perSecond float64, p99 time.Duration) {
	output, err := exec.Command("taskset", "--cpu-list", r.otherCores, lab.Tool(b, "wrk"),
		"--threads", "1", "--connections", "32", "--latency", "--duration", fmt.Sprint(int(span.Seconds())), url).CombinedOutput()
	text := string(output)
	if err != nil || strings.Contains(text, "Non-2xx") || strings.Contains(text, "Socket errors") {
		b.Fatalf("wrk: %v\n%s", err, text)
	}
	perSecond, err = strconv.ParseFloat(wrkRate.FindStringSubmatch(text)[1], 64)
	lab.Must(b, err)
	p99, err = time.ParseDuration(wrkP99.FindStringSubmatch(text)[1])
	lab.Must(b, err)
	return perSecond, p99
}

// BenchmarkProxy has wrk fetch a file from nginx through each proxy in turn: first
// with a core that is the proxy's alone, and then with all programs on all cores.
func BenchmarkProxy(b *testing.B) {
	last := runtime.NumCPU() - 1
	all := fmt.Sprint("0-", last)
	for _, layout := range []struct{ name, proxy, others string }{{"own", fmt.Sprint(last), fmt.Sprint("0-", max(0, last-1))}, {"shared", all, all}} {
		b.Run("core="+layout.name, func(b *testing.B) {
			r, addrs := rack{b, layout.proxy, layout.others}, make(map[string]string)
			upstream := r.startUpstream()
			for _, name := range proxies {
				addrs[name] = r.startProxy(name, upstream)
			}
			for _, body := range []string{"1KB", "1MB"} {
				b.Run("body="+body, func(b *testing.B) { r.compare(b, addrs, body) })
			}
		})
	}
}

// compare has the proxies take turns, so that all meet the same noise, and reports their medians.
func (r rack) compare(b *testing.B, addrs map[string]string, body string) {
	rates, p99s := make(map[string][]float64), make(map[string][]time.Duration)
	for turn := range 1 + *wrkTurns {
		for _, name := range proxies {
			perSecond, p99 := r.wrk(b, "http://"+addrs[name]+"/files/"+body, time.Second)
			if turn > 0 { // the first opens its connections
				rates[name], p99s[name] = append(rates[name], perSecond), append(p99s[name], p99)
			}
		}
	}
	for _, name := range proxies {
		b.Run("client="+name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(quantile(rates[name], 0.5), "requests/s")
			b.ReportMetric(millis(quantile(p99s[name], 0.5)), "p99-ms")
		})
	}
}

// resident returns a line of a process's status, such as VmRSS, in millions of bytes.
func resident(b *testing.B, p *lab.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprint("/proc/", p.PID(), "/status"))
	lab.Must(b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	lab.Must(b, err)
	return kib * 1024 / 1e6
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// BenchmarkProxyMemory reads the proxy's resident memory, its program's pages included.
func BenchmarkProxyMemory(b *testing.B) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", fmt.Sprint(n))
		_, _ = io.CopyN(w, zeros{}, n)
	}))
	defer echo.Close()
	redis, cores := lab.StartRedis(b), fmt.Sprint("0-", runtime.NumCPU()-1)
	r := rack{b, cores, cores}
	resource := lab.Define(b, lab.OpenStore(b, redis.URL()), "files", circuit.Spec{})
	proxy := lab.StartSidecar(b, shippedProxy(b), redis.URL(), nil, "--route", "files=http://"+r.startUpstream()+"/files", "--route", "echo="+echo.URL)
	resource.AwaitClients(1)
	time.Sleep(2 * time.Second)
	atMost(b, "at-rest-MB", resident(b, proxy.Process, "VmRSS"), 20)
	b.ReportMetric(resident(b, proxy.Process, "RssAnon"), "private-at-rest-MB")

	peakAfter := func(size int64) float64 {
		response, err := http.Post(proxy.URL+"/echo", "", io.LimitReader(zeros{}, size))
		lab.Must(b, err)
		defer func() { _ = response.Body.Close() }()
		n, err := io.Copy(io.Discard, response.Body)
		lab.Must(b, err)
		lab.Must(b, lab.Equal("the bytes that came back", n, size))
		return resident(b, proxy.Process, "VmHWM")
	}
	small := peakAfter(1 << 20)
	b.ReportMetric(small, "peak-1MB-body-MB")
	atMost(b, "peak-1GB-body-MB", peakAfter(1<<30), small+1)

	r.wrk(b, proxy.URL+"/files/1KB", 3*time.Second)
	r.wrk(b, proxy.URL+"/files/1MB", 3*time.Second)
	b.ReportMetric(resident(b, proxy.Process, "VmHWM"), "peak-under-wrk-MB")
	time.Sleep(15 * time.Second)
	atMost(b, "at-rest-after-wrk-MB", resident(b, proxy.Process, "VmRSS"), 20)
	b.ReportMetric(resident(b, proxy.Process, "RssAnon"), "private-after-wrk-MB")
	b.ReportMetric(0, "ns/op")
}
