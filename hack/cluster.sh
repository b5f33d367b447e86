#!/usr/bin/env bash
# Runs test/cluster, which needs root. It builds what the test needs, and then runs
# itself again in network, mount, PID, UTS and IPC namespaces of its own. Nothing in
# them has a route out or outlives this script, and the machine's cgroups and kernel
# settings are read-only there.
set -euo pipefail
cd "$(dirname "$0")/.."
release=2b14fcd # 0.1.0, to upgrade from

if [ "${1:-}" != --inside ]; then
  [ "$(id -u)" = 0 ] || { echo "make test-cluster needs root, to run a kubelet" >&2 && exit 1; }
  STAGE=$(mktemp -d)
  export STAGE
  trap 'rm -rf "$STAGE"' EXIT

  # A repository to clone and pull from, with the release and then this checkout.
  origin=$STAGE/origin
  commit() {
    git -C "$origin" add --all
    git -C "$origin" -c user.name=test -c user.email=test@example.com commit --quiet --message "$1"
    # This also fills Go's caches, as nothing can be downloaded later.
    make -s -C "$origin" image IMAGE_ARCHIVE="$STAGE/unused.tar"
    mkdir -p "$origin/bin/workload"
    cp test/cluster/workload/main.go "$origin/bin/workload"
    CGO_ENABLED=0 go -C "$origin" build -trimpath -o "$STAGE/workload-$1" bin/workload/main.go
  }
  git init --quiet "$origin"
  git archive "$release" | tar -x -C "$origin"
  commit old
  git -C "$origin" rm -r --quiet .
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$origin"
  commit new
  go -C hack/tools build -o "$STAGE/registry" github.com/google/go-containerregistry/cmd/registry
  go test -c -tags cluster -o "$STAGE/cluster.test" ./test/cluster
  unshare --net --mount --pid --uts --ipc --fork --mount-proc --kill-child hack/cluster.sh --inside "$@"
  exit
fi
shift
[ $$ = 1 ] || { echo "hack/cluster.sh: --inside is for use under unshare" >&2 && exit 2; }

root=$(readlink -f bin/node-root)/..
libraries=$root/usr/lib/$(uname -m)-linux-gnu
export PATH=$STAGE/bin:$PWD/bin:$PATH:$root/usr/bin:$root/usr/sbin:$root/bin:$root/sbin
export LD_LIBRARY_PATH=$libraries:$root/lib/$(uname -m)-linux-gnu XTABLES_LIBDIR=$libraries/xtables
mkdir "$STAGE/bin"
for name in {iptables,ip6tables}{,-save,-restore}; do ln -s "$root/usr/sbin/xtables-nft-multi" "$STAGE/bin/$name"; done
printf '#!/bin/sh\nexec %s --rootless=true "$@"\n' "$root/usr/sbin/runc" >"$STAGE/bin/runc" # so that it makes no cgroups
chmod +x "$STAGE/bin/runc"

mount --make-rprivate /
mount --make-rshared /
hostname node-a
for dir in /proc/sys/vm /proc/sys/kernel; do
  mount --bind $dir $dir
  mount -o remount,bind,ro $dir
done
# The kubelet insists on these, so it is shown copies.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  copy=$STAGE/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done
for dir in $(awk '$3 ~ /^cgroup/ {print $2}' /proc/mounts); do mount -o remount,bind,ro "$dir"; done
for dir in /run /var/log /var/lib; do mount -t tmpfs none $dir; done

ip link set lo up
ip link add br0 type bridge
ip address add 10.88.0.1/24 dev br0
ip link set br0 up
ip route add default dev br0

# Not by exec: as the first process, this shell collects the containers' orphans.
"$STAGE/cluster.test" -test.v -test.timeout 20m "$@"
exit
