package proxy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// The parts of OpenAPI that the proxy's file uses.
type (
	document struct {
		Paths map[string]map[string]struct {
			RequestBody message
			Responses   map[string]message
		}
		Components struct {
			Responses map[string]message
			Schemas   map[string]schema
		}
	}
	message struct {
		Ref     string `json:"$ref"`
		Content map[string]struct{ Schema schema }
	}
	schema struct {
		Ref            string `json:"$ref"`
		Type           string
		Required, Enum []string
		Properties     map[string]schema
	}
)

var openAPIFile = lab.Path("internal", "sidecar", "openapi.yaml")

var openAPI = sync.OnceValues(func() (d document, err error) {
	content, err := os.ReadFile(openAPIFile)
	if err == nil {
		err = yaml.Unmarshal(content, &d)
	}
	return d, err
})

func lastSegment(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }

func (d *document) check(t *testing.T, s schema, value json.RawMessage) {
	t.Helper()
	if s.Ref != "" {
		s = d.Components.Schemas[lastSegment(s.Ref)]
	}
	switch s.Type {
	case "object":
		var fields map[string]json.RawMessage
		lab.Must(t, json.Unmarshal(value, &fields))
		for _, name := range s.Required {
			want(t, "having the required "+name, fields[name] != nil, true)
		}
		for name, field := range fields {
			d.check(t, s.Properties[name], field)
		}
	case "string":
		var text string
		lab.Must(t, json.Unmarshal(value, &text))
		want(t, text+" being in its enum", s.Enum == nil || slices.Contains(s.Enum, text), true)
	case "integer":
		lab.Must(t, json.Unmarshal(value, new(int)))
	case "number":
		lab.Must(t, json.Unmarshal(value, new(float64)))
	case "boolean":
		lab.Must(t, json.Unmarshal(value, new(bool)))
	default:
		t.Fatalf("the OpenAPI file does not describe the field that is %s", value)
	}
}

// checkAgainstOpenAPI fails unless the file describes an answer, and the request if that was accepted.
func checkAgainstOpenAPI(t *testing.T, method, target, body string, a answer) {
	t.Helper()
	d, err := openAPI()
	lab.Must(t, err)
	path, _, _ := strings.Cut(target, "?")
	for pattern, operations := range d.Paths {
		if !regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "[^/]+") + "$").MatchString(path) {
			continue
		}
		operation := operations[strings.ToLower(method)]
		response, ok := operation.Responses[fmt.Sprint(a.status)]
		if response.Ref != "" {
			response = d.Components.Responses[lastSegment(response.Ref)]
		}
		mediaType, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
		content, typed := response.Content[mediaType]
		want(t, fmt.Sprintf("%s %s having %d and %q", method, pattern, a.status, mediaType), ok && typed == (a.body != ""), true)
		if strings.HasSuffix(mediaType, "json") {
			d.check(t, content.Schema, []byte(a.body))
		}
		if a.status < 300 && body != "" {
			d.check(t, operation.RequestBody.Content["application/json"].Schema, []byte(body))
		}
		return
	}
	t.Fatalf("the OpenAPI file has no path for %s", path)
}

func TestTheProxyServesItsOpenAPIFile(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(openAPIFile)
	lab.Must(t, err)
	want(t, "the file", start(t, never).get("/_signalbox/openapi.yaml").body, string(content))
}
