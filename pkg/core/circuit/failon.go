package circuit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxFailOn is the most entries in each list of FailOn.
const MaxFailOn = 64

// GRPCCodes are the names of gRPC's codes other than OK, as grpc-go spells them.
var GRPCCodes = []string{
	"Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists", "PermissionDenied", "ResourceExhausted",
	"FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated",
}

// FailOn says which answers of a dependency are failures. Each field is a list
// with commas between its entries, so that a Config can be compared with ==.
type FailOn struct {
	HTTPStatus string `json:"httpStatus,omitempty"`
	GRPCCodes  string `json:"grpcCodes,omitempty"`
}

// FailsOnHTTP reports whether an answer with this status is a failure.
func (c *Config) FailsOnHTTP(status int) bool {
	if c.FailOn.HTTPStatus == "" {
		return status >= 500 || status == 429 && c.Automatic()
	}
	if status < 300 || status > 599 {
		return status > 599
	}
	// In a valid list, three such characters can only be a whole entry.
	exact := []byte{'0' + byte(status/100), '0' + byte(status/10%10), '0' + byte(status%10)}
	class := []byte{exact[0], 'x', 'x'}
	return strings.Contains(c.FailOn.HTTPStatus, string(exact)) || strings.Contains(c.FailOn.HTTPStatus, string(class))
}

// FailsOnGRPC reports whether an answer with the code of this name is a failure.
func (c *Config) FailsOnGRPC(code string) bool {
	list := c.FailOn.GRPCCodes
	if list == "" {
		list = "Unavailable, DeadlineExceeded, ResourceExhausted, Internal, Unknown, DataLoss"
	}
	return slices.Contains(GRPCCodes, code) && strings.Contains(list, code) // no code's name is part of another's
}

func (f FailOn) check() error {
	return errors.Join(
		checkList("failOn.httpStatus", f.HTTPStatus, "a status from 300 to 599, or 3xx, 4xx or 5xx", func(entry string) bool {
			status, err := strconv.Atoi(strings.Replace(entry, "xx", "00", 1))
			return err == nil && len(entry) == 3 && status >= 300 && status <= 599
		}),
		checkList("failOn.grpcCodes", f.GRPCCodes, "one of "+strings.Join(GRPCCodes, ", "), func(entry string) bool {
			return slices.Contains(GRPCCodes, entry)
		}))
}

func checkList(field, list, want string, valid func(entry string) bool) error {
	if list == "" {
		return nil
	}
	entries := strings.Split(list, ",")
	if len(entries) > MaxFailOn {
		return fmt.Errorf("%s has %d entries, and may have %d", field, len(entries), MaxFailOn)
	}
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); !valid(entry) {
			return fmt.Errorf("%s has %.40q, and each entry must be %s", field, entry, want)
		}
	}
	return nil
}
