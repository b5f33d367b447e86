package sidecar

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// call is one request on its way through a route. It undoes what httputil and
// net/http would change or hold back.
type call struct {
	http.ResponseWriter
	route   *route
	request *http.Request
	// prefix is the part of the path that chose the route.
	prefix string
	upload upload
	// length is the response's, or -1.
	length int64
	// relaying is whether the upstream's response has begun to be passed on, and has not ended.
	relaying bool
}

func (c *call) run(transport http.RoundTripper) {
	proxy := httputil.ReverseProxy{Transport: transport, Rewrite: c.rewrite, ModifyResponse: c.answer, ErrorHandler: c.fail, BufferPool: c}
	defer func() {
		// httputil aborts a response whose body breaks off, and its headers may not have left yet.
		// A caller that gets nothing takes its connection for a stale one, and sends the request again.
		if c.relaying {
			_ = c.flush()
		}
	}()
	proxy.ServeHTTP(c, c.request)
	c.relaying = false
}

// forwardingHeaders are those that httputil removes. Here they are the application's own.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

func (c *call) rewrite(r *httputil.ProxyRequest) {
	in, out, upstream := r.In, r.Out, c.route.Upstream
	path, _, _ := strings.Cut(in.RequestURI[len(c.prefix):], "?")
	if path == "" {
		path = cmp.Or(upstream.EscapedPath(), "/")
	} else {
		path = c.route.base + path
	}
	// Opaque is sent byte for byte, unless it begins with "//", which would name a host.
	*out.URL = url.URL{Scheme: upstream.Scheme, Host: upstream.Host, Opaque: path, RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery}
	if strings.HasPrefix(path, "//") {
		out.URL.Opaque, out.URL.RawPath = "", path
		out.URL.Path, _ = url.PathUnescape(path) // the server has refused bad escapes
	}
	if in.Trailer == nil && len(in.TransferEncoding) > 0 {
		in.Trailer = make(http.Header) // or the server would put unannounced ones in a map of its own
	}
	out.Host, out.Trailer = "", in.Trailer // whose values come only after the body
	for _, name := range forwardingHeaders {
		if values, ok := in.Header[name]; ok {
			out.Header[name] = values
		}
	}
	if out.Body != nil {
		if len(out.Trailer) > 0 {
			out.ContentLength = -1 // in HTTP/1.1, only a chunked body has trailers
		}
		c.upload.ReadCloser, out.Body = out.Body, &c.upload
		if in.ProtoMajor == 2 {
			// httputil keeps the transport from closing the body, which is how it ends a Read when the
			// upstream has gone. Under HTTP/1.1 that Close would only wait for the Read.
			c.upload.ReadCloser = in.Body
		}
	}
}

// answer readies the upstream's response for the caller.
func (c *call) answer(response *http.Response) error {
	c.length = response.ContentLength
	header := response.Header
	delete(header, rejectedHeader) // they always speak of this proxy
	delete(header, errorHeader)
	if _, ok := header["Content-Type"]; !ok {
		c.Header()["Content-Type"] = nil // or net/http would guess one
	}
	if len(response.Trailer) > 0 && c.request.Proto == "HTTP/1.1" && c.request.Method != http.MethodHead {
		delete(header, "Content-Length") // only a chunked body has trailers
	}
	if location := header["Location"]; len(location) == 1 {
		location[0] = c.relocate(location[0])
	}
	if c.request.ProtoMajor == 1 && !c.upload.finished() && response.StatusCode != http.StatusSwitchingProtocols {
		// The answer has overtaken the upload, whose rest net/http would now throw away.
		// If the rest is never read, it must not be taken for the next request.
		_ = http.NewResponseController(c.ResponseWriter).EnableFullDuplex()
		header.Set("Connection", "close")
		lingerOnClose(c.request)
	}
	return nil
}

// relocate has a Location that is only a path lead where the upstream meant it to.
func (c *call) relocate(location string) string {
	if !strings.HasPrefix(location, "/") || strings.HasPrefix(location, "//") {
		return location
	}
	if rest, ok := strings.CutPrefix(location, c.route.base); ok {
		below := strings.HasPrefix(rest, "/") && !strings.HasPrefix(rest, "//")
		// The prefix alone leads to the route's URL as it was written, with any '/' at its end.
		itself := (rest == "" || rest[0] == '?' || rest[0] == '#') && c.prefix != "" && c.route.base == c.route.Upstream.EscapedPath()
		if below || itself {
			return c.prefix + rest
		}
	}
	return c.route.Upstream.Scheme + "://" + c.route.Upstream.Host + location
}

// fail answers a request that got no response.
func (c *call) fail(_ http.ResponseWriter, _ *http.Request, err error) {
	var p problem
	switch open, rejected := errors.AsType[*breaker.OpenError](err); {
	case rejected:
		p = rejection(open)
	case c.request.Context().Err() != nil:
		panic(http.ErrAbortHandler) // the caller has gone, or the drain is over
	case c.upload.broken.Load():
		p = badRequest.because("the request's body is malformed or incomplete")
	case isTimeout(err):
		p = upstreamTimeout.because("the upstream of " + c.route.Name + " did not answer in time")
	default:
		p = upstreamFailed.because("the upstream of " + c.route.Name + " gave no answer: " + describe(err))
	}
	c.route.metrics.refuse(c.ResponseWriter, c.request, p)
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

// describe leaves out net/http's own words, which may quote what the upstream sent.
func describe(err error) string {
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak TLS"
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	return "the connection was closed or reset, or the response was malformed"
}

// WriteHeader is given informational responses too, before the length is known.
func (c *call) WriteHeader(status int) {
	c.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK {
		c.relaying = true
		if c.length > largeBuffer { // it takes several writes anyway, so the headers need not wait for the first
			_ = c.flush()
		}
	}
}

// Write passes each piece on at once. httputil does so only if the length is unknown,
// and its FlushInterval would cost every response a timer and a second packet.
func (c *call) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p)
	if err == nil && c.length >= 0 {
		err = c.flush()
	}
	return n, err
}

func (c *call) flush() error { return http.NewResponseController(c.ResponseWriter).Flush() }

// Unwrap lets httputil flush, and take over an upgraded connection.
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }
