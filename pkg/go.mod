module github.com/signalbox-dev/signalbox/pkg

go 1.25.0

// These are the lowest versions that the library is tested on, so that adding it
// to a service raises as little as possible. The root module tests the newest.
require (
	github.com/prometheus/client_golang v1.19.1
	github.com/puzpuzpuz/xsync/v4 v4.2.0
	github.com/redis/go-redis/v9 v9.22.0
	google.golang.org/grpc v1.69.4
	pgregory.net/rapid v1.2.0
)

require (
	github.com/vmihailenco/msgpack/v5 v5.4.1
	google.golang.org/genproto/googleapis/rpc v0.0.0-20241015192408-796eee8c2d53
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/prometheus/client_model v0.5.0 // indirect
	github.com/prometheus/common v0.48.0 // indirect
	github.com/prometheus/procfs v0.12.0 // indirect
	github.com/vmihailenco/tagparser/v2 v2.0.0 // indirect
	go.uber.org/atomic v1.11.0 // indirect
	golang.org/x/net v0.30.0 // indirect
	golang.org/x/sys v0.30.0 // indirect
	golang.org/x/text v0.19.0 // indirect
	google.golang.org/protobuf v1.35.1 // indirect
)
