# Needs Go and a C compiler. The test-* targets also need the program that they name; .ci/run installs those.

GO ?= go
PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null | sed 's/^v//')
LDFLAGS = -s -w $(if $(VERSION),-X main.version=$(VERSION))
export CGO_ENABLED = 1

.PHONY: build demo test lint generate bench install dist test-libreoffice test-s3 test-trino test-soak clean

build:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/scopedrift ./cmd/scopedrift

demo: build
	bin/scopedrift demo demo

test:
	$(GO) test ./...

lint:
	$(GO) vet ./...
	golangci-lint run ./...

# Rewrites the rule reference, the JSON Schemas and the command transcripts from the code.
generate:
	$(GO) test ./cmd/scopedrift -update

# BENCH picks the suites, as in: make bench BENCH='large shapes'. docs/performance.md lists them.
bench: build
	$(GO) run ./internal/bench -binary bin/scopedrift $(BENCH)

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/scopedrift '$(DESTDIR)$(PREFIX)/bin/scopedrift'

dist: build
	sh packaging/dist.sh bin/scopedrift dist

test-libreoffice:
	$(GO) test -count=1 -tags libreoffice -run LibreOffice ./internal/pipeline

test-s3:
	$(GO) test -count=1 -tags s3 -run S3 ./internal/pipeline

test-trino:
	$(GO) test -count=1 -timeout 20m -tags trino -run Trino ./internal/pipeline

# Kills, full disks, installs and hundreds of runs: minutes, not seconds.
test-soak:
	$(GO) test -count=1 -timeout 30m -tags soak -run Soak ./internal/soak

clean:
	rm -rf bin dist
