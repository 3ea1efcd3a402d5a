# One set of build flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

TOOLS := $(CURDIR)/.tools/main/bin
VERSION := $(shell sed -n 's/^version: //p' plugin.yaml)

.PHONY: build test lint e2e e2e-rollouts soak bench fuzz dist tools

build:
	go build -o bin/ ./cmd/...

# Tests skip their own run of vet, which lint does.
test:
ifneq ($(shell command -v $(firstword $(shell go env CC))),)
	CGO_ENABLED=1 go test -race -vet=off ./...
else
	@echo "No C compiler was found, so the tests run without the race detector."
	go test -vet=off ./...
endif

lint: tools
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	cd e2e && go vet ./...
	$(TOOLS)/golangci-lint run ./...
	cd e2e && $(TOOLS)/golangci-lint run ./...
	$(TOOLS)/actionlint

e2e: tools
	cd e2e && go test -vet=off -count=1 -timeout 25m ./...

# Argo's own controller takes about nine CPU minutes to build, so `make e2e` has a stand-in for it.
ROLLOUTS := $(CURDIR)/.tools/rollouts-controller
e2e-rollouts: tools $(ROLLOUTS)
	cd e2e && E2E_ROLLOUTS_CONTROLLER=$(ROLLOUTS) go test -vet=off -count=1 -run TestClusterArgoRollout .

$(ROLLOUTS): e2e/rollouts/go.mod
	cd e2e/rollouts && go build -o $@ github.com/argoproj/argo-rollouts/cmd/rollouts-controller

SEED := 1
soak: tools
	go test -vet=off -count=1 -timeout 1h ./internal/cluster/simulation -run 'TestSimulation$$' -rotations 10000 -seed $(SEED)
	cd e2e && go test -vet=off -count=1 -timeout 1h -parallel 8 . -run 'TestSoak$$' -rotations 200 -seed $(SEED)

bench: tools
	cd e2e && go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 30m -p 1 ./bench .

FUZZTIME := 10m
FUZZFLAGS = -fuzztime $(FUZZTIME) -fuzzminimizetime 60x
fuzz:
	go test ./internal/filter/stream -run '^$$' -fuzz FuzzSplit $(FUZZFLAGS)
	go test ./internal/filter/stream -run '^$$' -fuzz FuzzSplice $(FUZZFLAGS)
	go test ./internal/filter/config -run '^$$' -fuzz FuzzParse $(FUZZFLAGS)
	go test ./patches -run '^$$' -fuzz FuzzSecondPass $(FUZZFLAGS)

# TARGETS=linux_amd64,darwin_arm64 builds for those platforms only.
dist: tools
	sed '$(if $(TARGETS),s/targets: .*/targets: [$(TARGETS)]/)' .goreleaser.yaml | \
		VERSION=$(VERSION) $(TOOLS)/goreleaser release --snapshot --clean --timeout 2h --config -

tools:
	@hack/tools.sh
