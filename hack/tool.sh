#!/usr/bin/env bash
# Puts the tools named into bin/, and installs nothing on the system. With micromamba
# a tool is a pinned build from conda-forge. Without, it comes through Go, from the
# distribution's packages on Debian and Ubuntu, or else from PATH. All that are
# missing are named at the end.
set -euo pipefail
cd "$(dirname "$0")/.."
kubernetes=1.34

# Sets where a tool can come from. conda: a package, with the file at path in it.
# module: a Go program. debs: Debian's packages, with the file at deb_path in them.
describe() {
  conda= path=bin/$1 module= envtest= debs= deb_path=usr/bin/$1 hint=
  case $1 in
  kube-apiserver) conda=kubernetes-server=$kubernetes.3 envtest=1 ;;
  kubectl) conda=kubernetes-client=$kubernetes.3 envtest=1 ;;
  etcd) conda=etcd=3.4.16 envtest=1 ;;
  redis-server) conda=redis-server=8.8.0 debs='redis-server redis-tools' hint='Redis 7 or later, such as by "brew install redis"' ;;
  redis-server-7) conda=redis-server=7.4.7 path=bin/redis-server hint='a Redis 7 redis-server, linked as redis-server-7 on PATH' ;;
  valkey-server) conda=valkey-server=9.1.0 debs='valkey-server valkey-tools' hint='"brew install valkey"' ;;
  postgres | initdb) conda=postgresql=18.6 debs=postgresql deb_path="usr/lib/postgresql/*/bin/$1" hint="PostgreSQL's $1 on PATH" ;;
  helm) conda=kubernetes-helm=4.2.0 module=helm.sh/helm/v4/cmd/helm@v4.2.0 ;;
  helm-3) conda=kubernetes-helm=3.19.0 path=bin/helm module=helm.sh/helm/v3/cmd/helm@v3.19.0 ;;
  kustomize) conda=kustomize=5.8.1 module=sigs.k8s.io/kustomize/kustomize/v5@v5.8.1 ;;
  golangci-lint) conda=golangci-lint=2.12.2 module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 ;;
  prometheus) conda=prometheus=2.34.0 debs=prometheus hint='"brew install prometheus"' ;;
  promtool) debs=prometheus hint='"brew install prometheus"' ;;
  python3) conda=python=3.15.1 hint='Python 3.9 or later on PATH' ;;
  node) conda=nodejs=26.10.0 hint='Node.js 20 or later on PATH' ;;
  traefik) conda=traefik=3.7.1 hint='"brew install traefik"' ;;
  caddy) conda=caddy=2.11.2 debs=caddy hint='"brew install caddy"' ;;
  nginx) conda=nginx=1.31.1 path=sbin/nginx hint='"brew install nginx"' ;;
  wrk) debs=wrk hint='"brew install wrk"' ;;
  libfaketime.so)
    conda=libfaketime=0.9.8 path=lib/faketime/libfaketimeMT.so.1 hint="your distribution's libfaketime"
    debs=libfaketime deb_path='usr/lib/*/faketime/libfaketimeMT.so.1'
    ;;
  kube-controller-manager | kube-scheduler) conda=kubernetes-server=$kubernetes.3 hint="$1 $kubernetes on PATH" ;;
  kubelet | kube-proxy) conda=kubernetes-node=$kubernetes.3 hint="$1 $kubernetes on PATH" ;;
  # A directory, with all else that a node runs.
  node-root) debs='containerd runc containernetworking-plugins busybox-static dnsmasq-base iproute2 iptables' deb_path=usr hint='Debian or Ubuntu' ;;
  *) echo "hack/tool.sh: no tool is called $1" >&2 && exit 2 ;;
  esac
}

# Each from_ function sets found, or fails.

from_conda() {
  [ -n "$conda" ] && command -v micromamba >/dev/null || return
  local prefix=$PWD/bin/.conda/${conda/=/-}
  found=$prefix/$path
  [ -e "$found" ] || micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$conda" >/dev/null
}

from_go() {
  if [ -n "$envtest" ]; then
    hint="$tool $kubernetes on PATH"
    found=$(go tool -modfile=hack/tools/go.mod setup-envtest use "$kubernetes.x" --bin-dir "$PWD/bin/.envtest" -p path)/$tool
  else
    hint=${hint:-"go install $module"} found=$PWD/bin/.go/$tool/$path
    [ -n "$module" ] && GOBIN=$(dirname "$found") go install "$module"
  fi
}

# apt keeps lists of its own here, so that it needs no root.
apt() { apt-get -qq -o Dir::State::Lists="$root_dir/bin/.deb/lists" -o Dir::Cache="$root_dir/bin/.deb/cache" -o APT::Sandbox::User="$(id -un)" "$@"; }

from_debian() {
  [ -n "$debs" ] && command -v apt-get >/dev/null || return
  local prefix=$PWD/bin/.deb/${debs%% *} lacking
  if [ ! -e "$prefix/unpacked" ]; then
    mkdir -p "$prefix" bin/.deb/lists/partial bin/.deb/cache
    [ -n "${updated:-}" ] || apt update || true # one source that is down may not matter
    updated=1
    # shellcheck disable=SC2086 # the lists are split on purpose
    lacking=$(apt --simulate --no-install-recommends install $debs | awk '$1 == "Inst" && $2 !~ /^(libjs-|node-|fonts-)/ {print $2}') &&
      (cd "$prefix" && apt download $debs $lacking && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb" || exit; done && touch unpacked) || return
  fi
  found=$(compgen -G "$prefix/$deb_path" | head -n 1)
  if [ -f "$found" ] && [ -x "$found" ]; then
    local libraries=$prefix/usr/lib/$(uname -m)-linux-gnu:$prefix/lib/$(uname -m)-linux-gnu
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$found" >"$prefix/$tool"
    found=$prefix/$tool
    chmod +x "$found"
  fi
}

from_system() {
  if [ "$tool" = libfaketime.so ]; then
    found=$(find /usr/lib /usr/lib64 /usr/local/lib -name libfaketimeMT.so.1 2>/dev/null | head -n 1)
  else
    found=$(command -v "$tool" || compgen -G "/$deb_path" | head -n 1)
  fi
}

usable() { [ -e "$found" ] && ! { [ "$tool" = redis-server ] && "$found" --version | grep -q ' v=[1-6]\.'; }; }

root_dir=$PWD missing=
mkdir -p bin
for tool in "$@"; do
  describe "$tool"
  [ ! -e "bin/$tool" ] || continue
  echo "fetching $tool"
  for source in from_conda from_go from_debian from_system; do
    if $source && usable; then
      ln -sfn "$found" "bin/$tool"
      continue 2
    fi
  done
  missing+="  $tool: $hint"$'\n'
done
if [ -n "$missing" ]; then
  printf 'These are missing. Install them, or install micromamba, which fetches nearly all:\n%s' "$missing" >&2
  exit 1
fi
