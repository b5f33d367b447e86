package proxy_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

func echoTarget(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }

func TestPathsAndQueriesPassByteForByte(t *testing.T) {
	t.Parallel()
	upstream, own := serve(t, echoTarget), lab.FreeAddr(t)
	s := start(t, never, "--route", "pay="+upstream.URL+",listen="+own, "--route", "v2="+upstream.URL+"/a%2Fb/v2/")
	for _, target := range []string{
		"/v1/charges", "/", "/a%2Fb/%2e%2E/%7euser", "/a//b/./../c/", "//twice", "/é|{x}%2F\"", "/a;b=c", "/x?", "/x?a=1;b=2&a=%zz&&token=" + secret, "/_signalbox/healthz",
	} {
		ask := func(addr, prefix string) string {
			return dial(t, addr, "GET "+prefix+target+" HTTP/1.1\r\nHost: x\r\n\r\n").answer().body
		}
		want(t, "the target", ask(s.Addr, "/pay"), target)
		want(t, "the target on the route's own listener", ask(own, ""), target)
	}
	for path, wanted := range map[string]string{"/pay": "/", "/pay?a": "/?a", "/v2": "/a%2Fb/v2/", "/v2/": "/a%2Fb/v2/", "/v2/x%20y?z": "/a%2Fb/v2/x%20y?z"} {
		want(t, "the target of "+path, s.get(path).body, wanted)
	}
}

func TestHeadersPassUnchanged(t *testing.T) {
	t.Parallel()
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"], w.Header()["Set-Cookie"] = nil, []string{"a=" + secret, "b=2"}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = fmt.Fprint(w, r.Host, r.Header)
	})
	s := start(t, never, "--route", "pay="+upstream.URL, "--route", "untyped="+serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, "<html>")
	}).URL)
	a := dial(t, s.Addr, "GET /pay/ HTTP/1.1\r\nHost: x\r\nAuthorization: "+secret+"\r\nX-Forwarded-For: 192.0.2.1\r\nTwo: a\r\nTwo: b\r\n"+
		"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n").answer()
	want(t, "what the upstream got", a.body, upstream.Listener.Addr().String()+"map[Authorization:["+secret+"] Two:[a b] X-Forwarded-For:[192.0.2.1]]")
	want(t, "the response's headers", fmt.Sprint(a.header["Set-Cookie"], a.header["Content-Encoding"]), "[a="+secret+" b=2] [gzip]")
	want(t, "a type that the upstream did not give", s.get("/untyped").header.Get("Content-Type"), "")
}

func TestRedirectsAreNotFollowedAndStillLeadToTheirTarget(t *testing.T) {
	t.Parallel()
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.Header.Get("To"))
		w.WriteHeader(http.StatusFound)
	})
	s := start(t, never, "--route", "pay="+upstream.URL+"/v1", "--route", "slash="+upstream.URL+"/v1/")
	for location, wanted := range map[string]string{
		"/v1/charges/?a": "/pay/charges/?a", "/v10/x": upstream.URL + "/v10/x", "next": "next", upstream.URL + "/v1/x": upstream.URL + "/v1/x",
		"/v1": "/pay", "/v1?page=2": "/pay?page=2", "/v1#top": "/pay#top", "/v1/": "/pay/", "/v10": upstream.URL + "/v10",
	} {
		a := s.get("/pay/charges", "To", location)
		want(t, "the answer", fmt.Sprint(a.status, " ", a.header.Get("Location")), "302 "+wanted)
	}
	want(t, "a place that no path of the route leads to", s.get("/slash/x", "To", "/v1").header.Get("Location"), upstream.URL+"/v1")
}

func TestEachPieceOfAResponseArrivesBeforeTheNextIsSent(t *testing.T) {
	t.Parallel()
	next := make(chan string)
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(r.Header.Get("Name"), r.Header.Get("Value"))
		for range 3 {
			select {
			case piece := <-next:
				_, _ = io.WriteString(w, piece)
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
			}
		}
	}).URL)
	for _, header := range [][2]string{{"Content-Type", "text/event-stream"}, {"Content-Type", "application/x-ndjson"}, {"Content-Length", "24"}} {
		s.wantOutcome(header[1], success, func() {
			go func() { next <- "data: 0\n" }()
			response, err := s.client.Do(s.request(http.MethodGet, "/pay", nil, "Name", header[0], "Value", header[1]))
			lab.Must(t, err)
			defer func() { _ = response.Body.Close() }()
			lines := bufio.NewReader(response.Body)
			for i := range 3 {
				piece := fmt.Sprintf("data: %d\n", i)
				if i > 0 {
					next <- piece
				}
				line, err := lines.ReadString('\n')
				lab.Must(t, err)
				want(t, "the piece", line, piece)
			}
			_, err = io.ReadAll(lines)
			lab.Must(t, err)
		})
	}
}

// echoDuplex sends back each piece of a body as it comes, and then its trailer.
func echoDuplex(w http.ResponseWriter, r *http.Request) {
	controller := http.NewResponseController(w)
	_ = controller.EnableFullDuplex()
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; _ = controller.Flush() {
		var n int
		n, err = r.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
	w.Header().Set(http.TrailerPrefix+"Checksum", r.Trailer.Get("Checksum"))
}

func TestAnUploadStreamsWhileItsAnswerDoesAndTrailersFollowBoth(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, echoDuplex).URL)
	w := dial(t, s.Addr, "POST /pay HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\nTrailer: Checksum\r\n\r\n4\r\none\n\r\n")
	response, err := http.ReadResponse(w.reader, nil)
	lab.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	first := make([]byte, 4)
	_, err = io.ReadFull(response.Body, first)
	lab.Must(t, err)
	w.write("4\r\ntwo\n\r\n0\r\nChecksum: abc\r\n\r\n")
	a := read(t, response)
	want(t, "the echo", string(first)+a.body+a.trailer.Get("Checksum"), "one\ntwo\nabc")
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	t.Parallel()
	const size = 24 << 20
	content := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	sum := func(r io.Reader) string {
		hash := sha256.New()
		_, _ = io.Copy(hash, r)
		return fmt.Sprintf("%x", hash.Sum(nil))
	}
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Got", fmt.Sprint(r.ContentLength, " ", sum(r.Body)))
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.Copy(w, content())
	}).URL)
	request := s.request(http.MethodPut, "/pay", content(), "Expect", "100-continue")
	request.ContentLength = size
	a, wanted := s.send(request), sum(content())
	want(t, "the upload", a.header.Get("Got"), fmt.Sprint(size, " ", wanted))
	want(t, "the download", sum(strings.NewReader(a.body)), wanted)
}

func TestAnEarlyAnswerLeavesNoBodyToBeTakenForARequest(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusUnauthorized)
	}).URL)
	const rest = "GET /_signalbox/healthz HTTP/1.1\r\nHost: x\r\n\r\n"
	w := dial(t, s.Addr, fmt.Sprintf("POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", len(rest)))
	want(t, "the status", w.answer().status, http.StatusUnauthorized)
	w.write(rest)
	want(t, "what follows", w.rest(), "")
}

// serveTLS starts a server of HTTP/2 and HTTP/1.1, and returns it with the file of its CA.
func serveTLS(t *testing.T, handler http.Handler) (_ *httptest.Server, ca string) {
	server := httptest.NewUnstartedServer(handler)
	return server, startTLS(t, server)
}

func startTLS(t *testing.T, server *httptest.Server) (ca string) {
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	t.Cleanup(server.Close)
	ca = filepath.Join(t.TempDir(), "ca.crt")
	lab.Must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return ca
}

func TestTLSUpstreamsAreVerified(t *testing.T) {
	t.Parallel()
	upstream, ca := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Proto, " ", r.Host, r.RequestURI)
	}))
	s := start(t, never, "--route", "pay="+upstream.URL+",ca="+ca, "--route", "untrusted="+upstream.URL,
		"--route", "misnamed="+strings.Replace(upstream.URL, "127.0.0.1", "localhost", 1)+",ca="+ca,
		"--route", "plain="+strings.Replace(serve(t, echoTarget).URL, "http", "https", 1))
	want(t, "the request", s.get("/pay/a%2Fb?c").body, "HTTP/2.0 "+upstream.Listener.Addr().String()+"/a%2Fb?c")
	for route, why := range map[string]string{"/untrusted": "unknown authority", "/misnamed": "not localhost", "/plain": "does not speak TLS"} {
		a := s.get(route)
		wantError(t, a, http.StatusBadGateway, "UpstreamFailed")
		wantIn(t, a.body, why)
	}
}

func openSocket(t *testing.T, s *site, path string) (echo func(string)) {
	t.Helper()
	socket, err := websocket.Dial("ws://"+s.Addr+path, "", s.URL)
	lab.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return func(message string) {
		t.Helper()
		var reply string
		lab.Must(t, websocket.Message.Send(socket, message))
		lab.Must(t, websocket.Message.Receive(socket, &reply))
		want(t, "the echo", reply, message)
	}
}

var echoSocket = websocket.Handler(func(socket *websocket.Conn) { _, _ = io.Copy(socket, socket) })

func TestWebSocketsPass(t *testing.T) {
	t.Parallel()
	secure, ca := serveTLS(t, echoSocket)
	s := start(t, never, "--route", "pay="+serve(t, echoSocket.ServeHTTP).URL+",timeout=20s", "--route", "secure="+secure.URL+",breaker=pay,ca="+ca)
	for _, path := range []string{"/pay/chat", "/secure/chat"} {
		s.wantOutcome(path, success, func() {
			echo := openSocket(t, s, path)
			echo("one")
			echo(secret)
		})
	}
}
