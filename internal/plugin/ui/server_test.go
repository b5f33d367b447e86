package ui

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestOnlyItsOwnPageCanUseIt(t *testing.T) {
	const own, token, reset = "127.0.0.1:7481", "Bearer secret", `{"verb": "reset"}`
	for name, c := range map[string]struct {
		host, origin, authorization, body string
		want                              int
	}{
		"its own page":           {own, "http://" + own, token, reset, http.StatusOK},
		"a forwarded port":       {"localhost:9000", "http://localhost:9000", token, reset, http.StatusOK},
		"no token":               {own, "http://" + own, "", reset, http.StatusUnauthorized},
		"part of the token":      {own, "http://" + own, "Bearer secre", reset, http.StatusUnauthorized},
		"another name":           {"example.com:7481", "http://example.com:7481", token, reset, http.StatusForbidden},
		"a name that looks like": {"localhost.example.com", "", token, reset, http.StatusForbidden},
		"another site":           {own, "https://example.com", token, reset, http.StatusForbidden},
		"another port":           {own, "http://127.0.0.1:8080", token, reset, http.StatusForbidden},
		"a file or a sandbox":    {own, "null", token, reset, http.StatusForbidden},
		"a misspelt field":       {own, "", token, `{"verb": "reset", "dry": true}`, http.StatusBadRequest},
		"a huge body":            {own, "", token, `{"reason": "` + strings.Repeat("a", maxChangeBytes) + `"}`, http.StatusBadRequest},
	} {
		changed := false
		handler := (&Server{Token: "secret", Board: NewBoard(Source{}, time.Now), Change: func(context.Context, Change) (Outcome, error) {
			changed = true
			return Outcome{}, nil
		}}).Handler()
		status := func(method string) int {
			request := httptest.NewRequestWithContext(t.Context(), method, "http://"+c.host+"/api/breakers/shop/payments", strings.NewReader(c.body))
			request.Header.Set("Origin", c.origin)
			request.Header.Set("Authorization", c.authorization)
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			return response.Code
		}
		if got := status(http.MethodGet); changed || c.body == reset && got != c.want {
			t.Errorf("%s: a read got %d, want %d; changed is %v", name, got, c.want, changed)
		}
		if got := status(http.MethodPost); got != c.want || changed != (c.want == http.StatusOK) {
			t.Errorf("%s: a change got %d, want %d; changed is %v", name, got, c.want, changed)
		}
	}
}

func TestThePageLoadsNothingFromElsewhere(t *testing.T) {
	response := httptest.NewRecorder()
	new(Server).Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil))
	policy := response.Header().Get("Content-Security-Policy")
	if !strings.Contains(response.Body.String(), "<title>Signalbox") || !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the page has the policy %q and the body:\n%s", policy, response.Body)
	}

	address := regexp.MustCompile(`https?://[^"\s]+`)
	err := fs.WalkDir(web, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := web.ReadFile(path)
		for _, found := range address.FindAllString(string(content), -1) {
			if found != "http://www.w3.org/2000/svg" { // a name, which is never fetched
				t.Errorf("%s refers to %s", path, found)
			}
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
