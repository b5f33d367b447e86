// Package sim runs a fleet on a virtual clock: real protocol machines, with a
// modelled Redis, network, operator and dependency. One seed fixes a whole run, so
// a failure replays exactly.
//
// [Check] plays random faults and holds the fleet to its guarantees. [Incident] is
// a misbehaving dependency, for scoring how well a breaker decides. The package
// imports circuit and protocol, and starts no goroutine.
package sim
