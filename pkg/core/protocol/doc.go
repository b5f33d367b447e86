// Package protocol is one pod's side of sharing a breaker, as a state machine.
//
// A [Machine] is told what happens (a call ends, Redis replies, time passes) and is
// always given the time. [Machine.Effects] then says what should follow: the gate
// that calls meet, whether to send a request, when to be woken, and what to tell
// people. Package breaker carries those out, and the simulator does the same on a
// virtual clock.
//
// What is decided about calls (rules, probes, shedding) is package circuit's. This
// package decides only what to tell Redis and when, and which copy of a state to
// believe. It has no lock, clock, goroutine or I/O, and imports only circuit and skew.
package protocol
