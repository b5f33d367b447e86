package breakersql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"io"
	"net"
	"os"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// Classify is a classifier for calls to a database that do not go through
// database/sql, such as those of pgx's own pool. Give it to breaker.WithClassifier.
//
// It reads the SQLSTATE of an error that has a method SQLState() string. Of other
// errors, a timeout or a fault of the network is a failure, sql.ErrNoRows is a
// success, and the rest are ignored: drivers make them of arguments that they
// cannot encode.
func Classify(err error) breaker.Outcome {
	switch state := sqlState(err); {
	case state != "":
		return outcomeOf(state)
	case adapter.Is(err, sql.ErrNoRows):
		return breaker.Success
	case adapter.Find(err, isConnectionFault):
		return breaker.Failure
	}
	return breaker.Ignored
}

// queryCanceled is the SQLSTATE of a statement that passed statement_timeout.
const queryCanceled = "57014"

func sqlState(err error) (state string) {
	adapter.Find(err, func(err error) bool {
		if coded, ok := err.(interface{ SQLState() string }); ok && len(coded.SQLState()) == 5 {
			state = coded.SQLState()
		}
		return state != ""
	})
	return state
}

func outcomeOf(state string) breaker.Outcome {
	switch state {
	case "08P01", // protocol violation: also too few arguments, or a NUL in the text
		"53400", // a limit on one statement, such as temp_file_limit
		"57P05", // the session was idle for too long
		"XX000": // internal error: also how extensions refuse bad input
		return breaker.Ignored
	case "40003": // it is not known whether the statement completed
		return breaker.Failure
	}
	switch state[:2] {
	case "08", // connection
		"53", // resources
		"57", // shutdown, and statement_timeout
		"58", // the server's operating system
		"F0", // its configuration file
		"XX": // corrupt data
		return breaker.Failure
	case "28", "3D": // this workload's credentials, or the name of its database
		return breaker.Ignored
	}
	return breaker.Success
}

//nolint:errorlint // adapter.Find unwraps
func isConnectionFault(err error) bool {
	switch err.(type) {
	case *net.OpError, *net.DNSError, *tls.CertificateVerificationError, tls.RecordHeaderError:
		return true
	}
	switch err {
	case context.DeadlineExceeded, os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn:
		return true
	}
	return false
}

// connectOutcome judges a failure to connect. Only a refusal of this workload's
// own settings is not the database's fault.
func connectOutcome(state string) breaker.Outcome {
	if state != "" {
		switch state[:2] {
		case "22", "28", "3D", "42": // a parameter, credentials, the database's name, a privilege
			return breaker.Ignored
		}
	}
	return breaker.Failure
}
