// Package breaker is the circuit breaker that workloads embed. Every process
// that opens a breaker of the same name shares one color through Redis: Green
// lets calls run, Red rejects them, and Yellow lets only some through.
//
//	client, err := breaker.New()
//	defer client.Close()
//	b, err := client.Breaker(ctx, "payments")
//	err = b.Do(ctx, charge)
//
// No Green or Red call waits for Redis, and no fault of Redis fails a call. With
// Redis down or not configured, each process trips and recovers by itself.
//
// The package imports go-redis, and nothing of Kubernetes, gRPC or Prometheus.
// Adapters for those are in breakergrpc and breakerprom, and others in
// breakerhttp and breakersql.
package breaker
