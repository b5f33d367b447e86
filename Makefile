VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/signalbox/Chart.yaml)
IMAGE ?= signalbox
OS ?= $(shell go env GOOS)
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
IMAGE_ARCHIVE ?= dist/signalbox-$(VERSION)-image-$(ARCH).tar
LDFLAGS := -X github.com/signalbox-dev/signalbox/internal/version.Version=$(VERSION)
GOTOOL := go tool -modfile=hack/tools/go.mod
RELEASE_BUILD := go build -trimpath -ldflags '-s -w $(LDFLAGS)'
WRAP_IMAGE := go -C hack/tools run ./image -programs $(CURDIR)/bin/linux-$(ARCH) -arch $(ARCH) -tag $(IMAGE):$(VERSION)

SERVERS := kube-apiserver etcd kubectl redis-server
TEST_TOOLS := $(SERVERS) postgres initdb libfaketime.so helm kustomize prometheus promtool python3 node
VERSION_TOOLS := redis-server-7 valkey-server helm-3
CLUSTER_TOOLS := kube-controller-manager kube-scheduler kubelet kube-proxy node-root
LINT_TOOLS := golangci-lint

.PHONY: help demo demo-stay sandbox test test-quick simulate test-versions test-ui test-upgrade test-cluster servers chaos soak fuzz bench lint build linux-operator linux-proxy image push plugin dist generate verify tools

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | awk -F ':.*## ' '{printf "%-12s %s\n", $$1, $$2}'

demo: bin/demo ## Watch a breaker go Green, Red, Yellow, Green on a real API server and Redis
	@bin/demo

demo-stay: bin/demo ## Run the demo, then stay up for kubectl until Ctrl-C
	@bin/demo -stay

sandbox: servers ## Run an empty install on loopback, for the tutorial
	@echo "building (the first time takes a few minutes)"
	@go run ./examples/demo -sandbox

bin/demo: servers build
	@go build -o bin/demo ./examples/demo

test: ## Run the tests, with the race detector
	@hack/tool.sh $(TEST_TOOLS)
	@echo "compiling (the first time takes a few minutes)"
	@go list -race -test -deps -export ./... >/dev/null # on every core, which -p 1 would not
	go -C pkg test -race -count 1 -vet off ./...
	go test -count 1 -vet off ./internal/sim # it has no goroutines to race, and would take ten times as long
	go test -race -count 1 -p 1 -vet off -timeout 15m $$(go list ./... | grep -v /internal/sim$$)

test-quick: ## Run the tests that need no server
	go -C pkg test ./...
	go test ./api/... ./controllers/... ./internal/... ./test/docs ./test/imports

simulate: ## Run the simulator at length: 10,000 seeds, 1,000 incidents and a whole day
	go test -v -timeout 1h ./internal/sim -seeds 10000 -first 10000 -draws 1000 -max-rate 100000 -days 1 -day-length 24h

test-versions: ## Run the tests that can tell on Redis 7, Valkey and Helm 3
	@hack/tool.sh $(SERVERS) $(VERSION_TOOLS)
	go test -race -count 1 -p 1 -vet off -tags versions ./test/store ./test/topology
	go test -race -count 1 -vet off -tags versions -run 'TestPlugin/healthy/two_locks' ./test/plugin

test-ui: servers ## Drive the live page in Chromium (SCREENSHOTS=dir saves every screen)
	go test -race -count 1 -vet off -tags browser ./test/ui -screenshots '$(abspath $(SCREENSHOTS))'

test-upgrade: servers ## Upgrade from the last release, with its pods running (needs Git history)
	go test -race -count 1 -vet off -timeout 15m -tags upgrade -run TestUpgrade ./test/upgrade

test-cluster: ## Follow the install page under a real kubelet (needs root)
	@hack/tool.sh $(SERVERS) helm $(CLUSTER_TOOLS)
	hack/cluster.sh

chaos: servers ## Run 200 random faults and check the history (SEED=n repeats a run)
	go test -count 1 -timeout 60m -v -run 'TestChaos$$' ./test/chaos -faults 200 -seed $(or $(SEED),0)

soak: servers ## Run ten minutes of faults and check that memory stays flat
	go test -count 1 -timeout 20m -v -tags soak -run TestSoak ./test/chaos -soak 10m

fuzz: ## Fuzz each decoder of what is read from Redis for 30 s
	for target in $$(go -C pkg test -list '^Fuzz' ./core/store | grep ^Fuzz); do \
		go -C pkg test -run '^$$' -fuzz "^$$target$$" -fuzztime 30s ./core/store || exit; done

bench: servers ## Measure against other breakers (ONLY=calls, arena, fleet, keys, operator, page or proxy runs one part)
	hack/bench.sh $(ONLY)

# A shared cache would bring findings with another checkout's paths, which no exclusion matches.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint
lint: bin/golangci-lint ## Run golangci-lint on all code
	bin/golangci-lint run ./...
	cd pkg && ../bin/golangci-lint run ./...
	cd bench && ../bin/golangci-lint run ./...
	cd hack/tools && ../../bin/golangci-lint run ./...

build: ## Build the programs into bin/
	@echo "building (the first time takes a few minutes)"
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

linux-operator:
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) $(RELEASE_BUILD) -o bin/linux-$(ARCH)/signalbox ./cmd/signalbox

# gRPC's tracing page would keep every method of every package in the program, and add 4 MB to its memory.
linux-proxy:
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) $(RELEASE_BUILD) -tags grpcnotrace -o bin/linux-$(ARCH)/signalbox-proxy ./cmd/signalbox-proxy

image: linux-operator linux-proxy ## Build the image of the operator and the proxy into dist/, with no Docker (IMAGE, ARCH)
	@mkdir -p $(dir $(IMAGE_ARCHIVE))
	$(WRAP_IMAGE) -archive $(abspath $(IMAGE_ARCHIVE))

push: linux-operator linux-proxy ## Build the image and push it (IMAGE=$REGISTRY/signalbox, ARCH)
	$(WRAP_IMAGE) -push

plugin: ## Build the kubectl plugin into dist/ (OS, ARCH)
	CGO_ENABLED=0 GOOS=$(OS) GOARCH=$(ARCH) $(RELEASE_BUILD) \
		-o dist/kubectl-signalbox-$(OS)-$(ARCH)$(if $(filter windows,$(OS)),.exe) ./cmd/kubectl-signalbox

dist: bin/helm bin/kustomize ## Build the chart, install.yaml, images, plugins and source into dist/
	VERSION='$(VERSION)' IMAGE='$(IMAGE)' PLATFORMS='$(PLATFORMS)' hack/dist.sh

generate: bin/helm ## Regenerate deepcopy, the CRD, RBAC, and what the chart and config/ share
	$(GOTOOL) controller-gen object crd rbac:roleName=signalbox paths='./api/...;./controllers/...;./cmd/...' \
		output:crd:dir=config/crd/bases output:rbac:dir=config/rbac
	hack/manifests.sh

verify: ## Fail if a generated file or a go.mod is out of date
	hack/verify.sh

tools: ## Put every server and tool that CI needs into bin/
	@hack/tool.sh $(TEST_TOOLS) $(VERSION_TOOLS) $(LINT_TOOLS)

servers:
	@hack/tool.sh $(SERVERS)

$(addprefix bin/,$(TEST_TOOLS) $(LINT_TOOLS)):
	@hack/tool.sh $(@F)
