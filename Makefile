# One set of build flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

TOOLS := $(CURDIR)/.tools/main/bin

.PHONY: build test lint e2e tools

build:
	go build -o bin/ ./cmd/...

test:
	CGO_ENABLED=1 go test -race ./...

lint: tools
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	cd e2e && go vet ./...
	$(TOOLS)/golangci-lint run ./...
	cd e2e && $(TOOLS)/golangci-lint run ./...

e2e: tools
	cd e2e && go test -count=1 -timeout 25m ./...

tools:
	@hack/tools.sh
