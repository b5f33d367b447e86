package v1alpha1

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// FailOn lists the answers of a dependency that are failures.
type FailOn struct {
	// httpStatus lists statuses from 300 to 599, and the classes 3xx, 4xx and 5xx.
	// The default is 5xx, and also 429 when no trip rule is listed.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XIntOrString
	// +kubebuilder:validation:items:Pattern=`^(3xx|4xx|5xx|[345][0-9][0-9])$`
	// +kubebuilder:validation:items:XValidation:rule="type(self) in [string] || int(self) >= 300 && int(self) <= 599",message="must be a status from 300 to 599, or 3xx, 4xx or 5xx",reason=FieldValueForbidden
	// +listType=atomic
	// +optional
	// ---
	// The rule has "in" and int() because the API server prices == and >= on a
	// value that may be a string as if it were megabytes long.
	HTTPStatus []intstr.IntOrString `json:"httpStatus,omitempty"`

	// grpcCodes lists gRPC codes. The default is Unavailable, DeadlineExceeded,
	// ResourceExhausted, Internal, Unknown and DataLoss.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Enum=Canceled;Unknown;InvalidArgument;DeadlineExceeded;NotFound;AlreadyExists;PermissionDenied;ResourceExhausted;FailedPrecondition;Aborted;OutOfRange;Unimplemented;Internal;Unavailable;DataLoss;Unauthenticated
	// +listType=atomic
	// +optional
	GRPCCodes []string `json:"grpcCodes,omitempty"`
}

func (f *FailOn) resolve() circuit.FailOn {
	statuses := make([]string, len(f.HTTPStatus))
	for i, status := range f.HTTPStatus {
		statuses[i] = status.String()
	}
	return circuit.FailOn{HTTPStatus: strings.Join(statuses, ", "), GRPCCodes: strings.Join(f.GRPCCodes, ", ")}
}
