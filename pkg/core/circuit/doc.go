// Package circuit is the breaker's logic: configuration, counts, trip rules,
// automatic control, the state machine and the color. A pod's own breaker, the
// shared breaker and the operator all decide with it.
//
// It does no I/O, reads no clock and imports only the standard library. Time
// arrives as an argument.
package circuit
