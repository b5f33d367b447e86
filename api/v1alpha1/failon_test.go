package v1alpha1_test

import (
	"strings"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestFailOnTakesNumbersAndClasses(t *testing.T) {
	spec, err := resolve(t, []string{"failOn"}, `{"httpStatus": ["5xx", 429, "408"], "grpcCodes": ["Internal", "Aborted"]}`)
	lab.Must(t, err)
	lab.Must(t, lab.Equal("failOn", spec.FailOn, circuit.FailOn{HTTPStatus: "5xx, 429, 408", GRPCCodes: "Internal, Aborted"}))
}

func TestTheCRDsGRPCCodesAreTheLibrarys(t *testing.T) {
	var names []string
	eachField(t, func(path []string, schema *apiextensions.JSONSchemaProps) {
		if strings.Join(path, ".") == "failOn.grpcCodes" {
			lab.Must(t, lab.Equal("maxItems", *schema.MaxItems, circuit.MaxFailOn))
			for _, name := range schema.Items.Schema.Enum {
				names = append(names, strings.Trim(string(name.Raw), `"`))
			}
		}
	})
	lab.Must(t, lab.Equal("the codes", strings.Join(names, " "), strings.Join(circuit.GRPCCodes, " ")))
}
