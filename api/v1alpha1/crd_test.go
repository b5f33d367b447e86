package v1alpha1_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// eachField calls fn with the schema of each field of the generated CRD's spec.
func eachField(t *testing.T, fn func(path []string, schema *apiextensions.JSONSchemaProps)) {
	content, err := os.ReadFile(lab.Path("config", "crd", "bases", "signalbox.dev_circuitbreakers.yaml"))
	lab.Must(t, err)
	var crd apiextensions.CustomResourceDefinition
	lab.Must(t, yaml.Unmarshal(content, &crd))
	var walk func([]string, apiextensions.JSONSchemaProps)
	walk = func(path []string, schema apiextensions.JSONSchemaProps) {
		for name, field := range schema.Properties {
			fn(append(path, name), &field)
			walk(append(path, name), field)
		}
	}
	walk(nil, crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
}

// resolve resolves a spec in which every rule is listed and one field has a value.
func resolve(t *testing.T, path []string, value string) (circuit.Spec, error) {
	var spec v1alpha1.CircuitBreakerSpec
	lab.Must(t, yaml.Unmarshal([]byte("{trip: {failureRate: {percent: 50}, slowCallRate: {slowerThan: 1s}}, recovery: {coolOff: 100ms}}"), &spec))
	field := `{"` + strings.Join(path, `": {"`) + `": ` + value + strings.Repeat("}", len(path))
	lab.Must(t, json.Unmarshal([]byte(field), &spec))
	return spec.Resolve()
}

func TestTheCRDsDefaultsAreTheLibrarys(t *testing.T) {
	checked := 0
	eachField(t, func(path []string, schema *apiextensions.JSONSchemaProps) {
		if schema.Default == nil {
			return
		}
		checked++
		zero := "0"
		if schema.Default.Raw[0] == '"' {
			zero = `""`
		}
		if strings.Join(path, ".") == "trip.failureRate.percent" {
			zero = `0, "minimumCalls": 20` // or the rule would be unlisted
		}
		unset, _ := resolve(t, path, zero)
		defaulted, err := resolve(t, path, string(schema.Default.Raw))
		lab.Must(t, err)
		lab.Must(t, lab.Equal(fmt.Sprint("the spec with the default of ", path), fmt.Sprintf("%+v", defaulted), fmt.Sprintf("%+v", unset)))
	})
	lab.Must(t, lab.Equal("defaults", checked, 10))
}

var durationRange = regexp.MustCompile(`>= duration\('(\w+)'\) && duration\(self\) <= duration\('(\w+)'\)`)

func TestTheCRDsLimitsAreTheLibrarys(t *testing.T) {
	checked := 0
	eachField(t, func(path []string, schema *apiextensions.JSONSchemaProps) {
		valid := make(map[string]bool)
		if schema.Maximum != nil {
			low, high := int(*schema.Minimum), int(*schema.Maximum)
			valid = map[string]bool{"-1": false, fmt.Sprint(low): true, fmt.Sprint(high): true, fmt.Sprint(high + 1): false}
		}
		if strings.Contains(fmt.Sprint(schema.XValidations), "self >= 1 && self <= 100") {
			valid = map[string]bool{"-1": false, "1": true, "100": true, "101": false}
		}
		if limits := durationRange.FindStringSubmatch(fmt.Sprint(schema.XValidations)); limits != nil {
			low, _ := time.ParseDuration(limits[1])
			high, _ := time.ParseDuration(limits[2])
			for d, ok := range map[time.Duration]bool{low - 1: false, low: true, high: true, high + 1: false} {
				valid[fmt.Sprintf("%q", d)] = ok
			}
		}
		for value, ok := range valid {
			checked++
			if _, err := resolve(t, path, value); (err == nil) != ok {
				t.Errorf("by the CRD, %s being valid for %s is %v, but the library says: %v", value, path, ok, err)
			}
		}
	})
	lab.Must(t, lab.Equal("limits", checked, 19*4))
}
