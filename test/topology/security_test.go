package topology_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	lab.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestTLSWithAPrivateCAAndARotatedPassword(t *testing.T) {
	// httptest has a self-signed certificate for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	lab.Must(t, err)
	ca := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	addr := lab.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	server := lab.StartRedis(t, "--tls-port", port, "--tls-auth-clients", "no", "--tls-cert-file", ca,
		"--tls-key-file", writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	lab.Define(t, lab.OpenStore(t, server.URL()), "payments", spec)
	server.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all")
	url := "rediss://app@" + addr

	says := func(p *lab.Pod, words string) {
		t.Helper()
		lab.Eventually(t, func() error { return lab.Equal("lines with "+words+" in "+p.Log.String(), p.Logged(words), 1) })
		lab.Must(t, lab.Equal("lines with a password", p.Logged("hunter"), 0))
	}
	passwordFile := writeFile(t, []byte("hunter2\n"))
	t.Setenv(store.EnvPasswordFile, passwordFile)
	says(startPods(t, url, "payments", 1)[0], "certificate is not trusted")

	t.Setenv(store.EnvCAFile, ca)
	pods := startPods(t, url, "payments", 4)
	goRound(t, pods)

	server.Do("ACL", "SETUSER", "app", "resetpass", ">hunter3")
	server.Do("CLIENT", "KILL", "USER", "app")
	says(startPods(t, url, "payments", 1)[0], "WRONGPASS")
	lab.Eventually(t, lab.Sharing(false, pods...))
	lab.Must(t, os.WriteFile(passwordFile, []byte("hunter3"), 0o600))
	lab.Eventually(t, lab.Sharing(true, pods...))
}

// refusal has Redis 7.0's words for one inside a script too.
var refusal = regexp.MustCompile(`NOPERM|ACL failure|The user executing the script can't`)

func TestTheDocumentedACLConfinesAWorkload(t *testing.T) {
	t.Parallel()
	for _, program := range lab.Servers {
		t.Run(program, func(t *testing.T) {
			server := lab.StartServer(t, program, nil)
			operator := lab.OpenStore(t, "redis://"+server.AddDocumentedUser("signalbox")+"@"+server.Addr)
			lab.Define(t, operator, "shop/pay", spec)
			lab.Define(t, operator, "bank/pay", spec)
			url := "redis://" + server.AddDocumentedUser("shop") + "@" + server.Addr
			pods := startPods(t, url, "shop/pay", 4)

			// A breaker that it may not use does not spoil the one that it may.
			foreign, err := pods[3].Client.Breaker(t.Context(), "bank/pay")
			lab.Must(t, errors.Join(err, lab.Equal("sharing another namespace's breaker", foreign.Stats().Shared, false)))
			goRound(t, pods)
			lab.Must(t, lab.Equal("lines that name the refusal", pods[3].Logged("NOPERM"), 1))
			if refused := server.Do("ACL", "LOG", 128); strings.Contains(refused, "reason:command") || strings.Contains(refused, "context:lua") {
				t.Fatalf("the ACL lacks something that Signalbox uses: %s", refused)
			}

			options, err := redis.ParseURL(url)
			lab.Must(t, err)
			workload := redis.NewClient(options)
			t.Cleanup(func() { _ = workload.Close() })
			const config = "signalbox:v1:{shop/pay}:config"
			for _, command := range [][]any{
				{"HSET", config, "body", "{}"},
				{"EXPIRE", config, 0},
				{"DEL", config},
				{"EVAL", "return redis.call('HSET', KEYS[1], 'body', '{}')", 1, config},
				{"EVAL", "return redis.call('HGET', 'signalbox:v1:{bank/pay}:state', 'body')", 0},
				{"HGET", "signalbox:v1:{bank/pay}:config", "body"},
				{"HSET", "signalbox:v1:owner", "cluster", "x"},
				{"PUBLISH", "signalbox:v1:{bank/pay}:pods", "config"},
				{"FLUSHALL"},
			} {
				err := workload.Do(t.Context(), command...).Err()
				if err == nil || !refusal.MatchString(err.Error()) {
					t.Errorf("%v returned %v, want a refusal", command, err)
				}
			}
		})
	}
}

func TestTheOperatorsUsersHaveTheDocumentedRule(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t)
	s := lab.OpenStore(t, server.URL())
	server.AddDocumentedUser("shop")
	lab.Must(t, s.SetUser(t.Context(), store.User{Namespace: "shop", Password: "PASSWORD"}))
	rules := make(map[string]string)
	for _, line := range server.Admin.ACLList(t.Context()).Val() {
		words := strings.Fields(strings.Replace(line, " sanitize-payload", "", 1))
		rules[words[1]] = strings.Join(words[2:], " ")
	}
	lab.Must(t, lab.Equal("the rule", rules[s.UserName("shop")], rules["shop"]))
}

func TestARefusalInAScriptIsGivenWhole(t *testing.T) {
	t.Parallel()
	for _, program := range lab.Servers {
		server := lab.StartServer(t, program, nil)
		lab.Define(t, lab.OpenStore(t, server.URL()), "payments", spec)
		server.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "resetchannels", "+@all")
		p := startPods(t, "redis://app:hunter2@"+server.Addr, "payments", 1)[0]
		lab.Eventually(t, func() error {
			return lab.Equal("the whole reason being in "+p.Log.String(), strings.Contains(p.Log.String(), "channel") || p.Logged("can't publish") > 0, true)
		})
	}
}

func TestTheDocumentedACLsWorkInACluster(t *testing.T) {
	t.Parallel()
	cluster := lab.StartCluster(t)
	as := func(user string) (url string) {
		for _, node := range cluster.Nodes {
			url = strings.Replace(cluster.URL(), "://", "://"+node.AddDocumentedUser(user)+"@", 1)
		}
		return url
	}
	operator := lab.OpenStore(t, as("signalbox"))
	lab.Define(t, operator, "shop/pay", spec)
	names, err := operator.Names(t.Context())
	lab.Must(t, errors.Join(err, lab.Equal("breakers", len(names), 1)))
	goRound(t, startPods(t, as("shop"), "shop/pay", 4))

	admin := lab.OpenStore(t, cluster.URL())
	lab.Must(t, admin.SetUser(t.Context(), store.User{Namespace: "bank", Password: "hunter2"}))
	for _, everywhere := range []bool{true, false} {
		users, err := admin.Users(t.Context())
		lab.Must(t, errors.Join(err, lab.Equal("the users", len(users), 1), lab.Equal("bank being on every server", users["bank"], everywhere)))
		cluster.Nodes[1].Do("ACL", "DELUSER", admin.UserName("bank"))
	}
}
