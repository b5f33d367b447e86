package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is a Redis server that keeps nothing on disk.
type Redis struct {
	*Process
	Addr string
	// Admin is a client of the default user.
	Admin *redis.Client

	t       T
	program string
	env     []string
	args    []string
}

// StartRedis starts a server with extra command-line arguments.
func StartRedis(t T, args ...string) *Redis {
	t.Helper()
	return StartServer(t, "redis-server", nil, args...)
}

// StartServer is StartRedis for one of Servers, with extra environment.
func StartServer(t T, program string, env []string, args ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddr(t), t: t, program: Tool(t, program), env: env}
	_, port, _ := net.SplitHostPort(r.Addr)
	r.args = slices.Concat(args, []string{"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", ""})
	options := &redis.Options{Addr: r.Addr}
	if i := slices.Index(args, "--requirepass"); i >= 0 {
		options.Password = args[i+1]
	}
	r.Admin = redis.NewClient(options)
	t.Cleanup(func() { _ = r.Admin.Close() })
	r.Restart()
	return r
}

// URL returns the server's address as Signalbox takes it.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Restart kills the server if it runs, and starts it again, empty.
func (r *Redis) Restart() {
	r.t.Helper()
	if r.Process != nil {
		r.Kill()
	}
	r.Process = Start(r.t, r.env, r.program, r.args...)
	Eventually(r.t, func() error {
		conn, err := net.Dial("tcp", r.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	Eventually(r.t, func() error { return r.Admin.Ping(context.Background()).Err() })
}

// Do runs a command that must succeed, and returns its reply as text.
func (r *Redis) Do(args ...any) string {
	r.t.Helper()
	reply, err := r.Admin.Do(context.Background(), args...).Result()
	if err != nil {
		r.t.Fatalf("%v: %v", args[0], err)
	}
	return fmt.Sprint(reply)
}

// Keys returns every key, sorted.
func (r *Redis) Keys() []string {
	r.t.Helper()
	keys, err := r.Admin.Keys(context.Background(), "*").Result()
	Must(r.t, err)
	slices.Sort(keys)
	return keys
}

// Bytes returns the memory that the keys holding substring take.
func (r *Redis) Bytes(substring string) (total int64) {
	r.t.Helper()
	for _, key := range r.Keys() {
		if strings.Contains(key, substring) {
			size, err := r.Admin.MemoryUsage(context.Background(), key, 0).Result()
			Must(r.t, err)
			total += size
		}
	}
	return total
}

// Scripts returns how many scripts the server has run.
func (r *Redis) Scripts() (total int64) {
	r.t.Helper()
	for line := range strings.Lines(r.Do("INFO", "commandstats")) {
		var calls int64
		if name, stats, _ := strings.Cut(line, ":"); name == "cmdstat_eval" || name == "cmdstat_evalsha" {
			_, err := fmt.Sscanf(stats, "calls=%d", &calls)
			Must(r.t, err)
		}
		total += calls
	}
	return total
}

// StartRedisWithClock starts a server under libfaketime. The function returned
// sets how far its wall clock is from the true one.
func StartRedisWithClock(t T) (*Redis, func(offset time.Duration)) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "offset")
	write := func(offset time.Duration) {
		Must(t, os.WriteFile(file+".new", fmt.Appendf(nil, "%+d\n", int64(offset.Seconds())), 0o600))
		Must(t, os.Rename(file+".new", file))
	}
	write(0)
	r := StartServer(t, "redis-server", []string{
		// libc's malloc goes ahead of Debian's jemalloc, which reads the clock as it starts.
		"LD_PRELOAD=" + Tool(t, "libfaketime.so") + " libc.so.6", "FAKETIME_TIMESTAMP_FILE=" + file, "FAKETIME_NO_CACHE=1", "DONT_FAKE_MONOTONIC=1",
	})
	return r, func(offset time.Duration) {
		t.Helper()
		write(offset)
		Eventually(t, func() error {
			now, err := r.Admin.Time(context.Background()).Result()
			if err == nil && (time.Until(now)-offset).Abs() > time.Second {
				err = fmt.Errorf("the server's clock is off by %v, want %v", time.Until(now), offset)
			}
			return err
		})
	}
}

// Traffic returns how many bytes the server has received and sent.
func (r *Redis) Traffic() (total int64) {
	r.t.Helper()
	stats, err := r.Admin.InfoMap(context.Background(), "stats").Result()
	Must(r.t, err)
	for _, name := range []string{"total_net_input_bytes", "total_net_output_bytes"} {
		n, err := strconv.ParseInt(stats["Stats"][name], 10, 64)
		Must(r.t, err)
		total += n
	}
	return total
}
