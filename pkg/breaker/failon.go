package breaker

// FailOn says which answers of a dependency the HTTP and gRPC adapters count as
// failures. Each field is a list with commas between its entries.
type FailOn struct {
	// HTTPStatus lists statuses from 300 to 599, and the classes 3xx, 4xx and 5xx,
	// as in "5xx, 429". The default is 5xx, and also 429 if no trip rule is listed.
	HTTPStatus string `json:"httpStatus,omitempty"`
	// GRPCCodes lists codes by name, as in "Unavailable, Internal". The default is
	// Unavailable, DeadlineExceeded, ResourceExhausted, Internal, Unknown and DataLoss.
	GRPCCodes string `json:"grpcCodes,omitempty"`
}

// FailsOnHTTP reports whether the FailOn in force makes a failure of an HTTP status.
func (b *Breaker) FailsOnHTTP(status int) bool { return b.currentGate().Config.FailsOnHTTP(status) }

// FailsOnGRPC reports whether the FailOn in force makes a failure of a gRPC code,
// given as its String.
func (b *Breaker) FailsOnGRPC(code string) bool { return b.currentGate().Config.FailsOnGRPC(code) }
