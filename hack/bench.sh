#!/usr/bin/env bash
# Runs the benchmarks of the parts named (calls, arena, fleet, keys, operator, page, proxy; by default all)
# and holds the results up to their bars. Results and charts go to dist/bench/.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/dist/bench
mkdir -p "$out"
go -C bench test -c -tags browser -o "$out/bench.test" .
run() { "$out/bench.test" -test.timeout 0 -test.run '^$' -test.bench "^Benchmark($1)\$" -test.benchtime "${@:2}"; }

files=()
for part in ${*:-calls arena fleet keys operator page proxy}; do
  files+=("$out/$part.txt")
  case $part in
  calls)
    # Whole rounds, so that a noisy minute falls on every breaker alike.
    for round in $(seq "${ROUNDS:-10}"); do
      echo "calls: round $round" >&2
      run 'Green|Red|Failing|SlowCallRule|Distributed|Quiet|Lookup|Keys|Adapter' 200ms
    done >"$out/calls.txt" || { tail -n 40 "$out/calls.txt" && exit 1; }
    go tool -modfile=hack/tools/go.mod benchstat -filter '.unit:ns/op' "$out/calls.txt"
    ;;
  arena)
    for round in $(seq "${ROUNDS:-5}"); do
      echo "arena: round $round" >&2
      run Arena 1x -seed "$round" || { tail -n 20 "$out/arena.txt" >&2 && exit 1; }
    done >"$out/arena.txt"
    echo "arena: random incidents" >&2
    "$out/bench.test" -test.timeout 0 -draws "${DRAWS:-500}" >>"$out/arena.txt" || { tail -n 20 "$out/arena.txt" && exit 1; }
    ;;
  fleet) run 'DeadDependency|Propagation|RedisLoad|RedisCapacity|RedisMemory|LibraryMemory' 1x | tee "$out/fleet.txt" ;;
  keys) # each in a process of its own, whose heap holds no other's pods
    for name in DeadHosts HealthyHosts AllHostsFail KeyMemory; do run "$name" 1x; done | tee "$out/keys.txt"
    ;;
  operator) run 'Operator|OperatorIncident' 1x | tee "$out/operator.txt" ;;
  page) run Page 1x | tee "$out/page.txt" ;;
  proxy)
    hack/tool.sh wrk traefik caddy nginx
    make --no-print-directory linux-proxy
    for round in $(seq "${ROUNDS:-5}"); do
      echo "proxy: round $round" >&2
      run 'Proxy|ProxyMemory|ProxyArena' 1x -seed "$round" || { tail -n 20 "$out/proxy.txt" >&2 && exit 1; }
    done >"$out/proxy.txt"
    ;;
  *) echo "hack/bench.sh: the parts are calls, arena, fleet, keys, operator, page and proxy, not $part" >&2 && exit 2 ;;
  esac
done
echo
go -C bench run ./report -chart "$out/speed.svg" -arena "$out/arena.svg" "${files[@]}"
