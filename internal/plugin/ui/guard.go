package ui

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
)

// contentPolicy lets the page use only its own files and API, keeps it out of
// frames, and makes the browser refuse to turn any string into markup or script.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var loopbackNames = []string{"127.0.0.1", "localhost", "::1"}

// onlyOwnPage refuses the requests that another site can make a browser send: those
// under its own name after pointing that at loopback, and those from its pages.
// The Host may have any port, so that the page works through "ssh -L".
func onlyOwnPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !slices.Contains(loopbackNames, (&url.URL{Host: r.Host}).Hostname()):
			reply(w, http.StatusForbidden, refusal{"this page is served only as 127.0.0.1 or localhost"})
		case origin != "" && origin != "http://"+r.Host:
			reply(w, http.StatusForbidden, refusal{"requests from other pages are refused"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireToken keeps out the machine's other users and programs. The token is in a
// header and not a cookie, which a browser would send to every port of loopback.
func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			reply(w, http.StatusUnauthorized, refusal{"the token is missing or wrong"})
			return
		}
		next.ServeHTTP(w, r)
	})
}
