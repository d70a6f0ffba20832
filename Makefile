# PACKAGES and RUN narrow the tests, and FLAGS goes to go test:
#   make integration PACKAGES=./rocketmq/... RUN=TestBehaviour FLAGS=-v
PACKAGES ?= ./...
RUN ?=
FLAGS ?=
TIMEOUT ?= 45m
SHORT ?= -short
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice-lab/bin/golangci-lint)

MODULES = $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*' | sort))

# $(call need,PROGRAM,WHAT TO INSTALL)
need = command -v $(1) >/dev/null || { echo "$(1) is missing: install $(2)" >&2; exit 1; }

.PHONY: test race lint record integration nightly chaos fuzz bench jvm flink dist

test:
	go test -run '$(value RUN)' $(value FLAGS) $(PACKAGES)

# These are the packages that share memory between goroutines. The detector makes the others slow and finds little there.
race: PACKAGES = ./internal/engine/... ./internal/mq/pop ./internal/mq/remoting ./internal/testing/model ./pipelines ./pipelines/gostreams \
  ./pipelines/status ./operators ./checkpoint/... ./rocketmq/... ./source/... $(addprefix ./sink/,elasticsearch file http kafka producer redis s3 stdout)
race:
	go test -race $(SHORT) -run '$(value RUN)' $(value FLAGS) $(PACKAGES)

lint:
	@$(call need,$(GOLANGCI_LINT),golangci-lint v2)
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change: $$files" >&2; exit 1; }
	@for module in $(MODULES); do \
	  echo "vet and lint $$module"; \
	  (cd $$module && go vet ./... && go vet -tags integration ./... && $(GOLANGCI_LINT) run ./...) || exit 1; \
	done

# Adds new names, flags, keys and routes to internal/testing/release/promised.
record:
	RECORD=1 go test -count 1 -run AsPromised ./internal/testing/release ./internal/observe ./internal/cli ./pipelines/status

# The integration tests are those in files with that tag, and all of a package in which the tag swaps a fake for the real server.
tagged = $(shell grep -rl --include='*_test.go' '^//go:build $(1)' .)
INTEGRATION_FILES = $(call tagged,integration) $(addsuffix *_test.go,$(dir $(call tagged,!integration)))
INTEGRATION_TESTS = ^($(shell grep -ho '^func Test\w*' $(INTEGRATION_FILES) | cut -c6- | sort -u | paste -sd'|'))$$
# Packages start in the order given, so the longest come first.
LONGEST = ./cmd/sluice ./internal/cli ./internal/testing/interop ./internal/testing/release ./source/pull
# Tests mostly wait, so more packages run at once than there are cores.
AT_ONCE ?= 3

# Each package gets a network namespace of its own. That has no network, so everything is fetched first.
integration: PACKAGES = $(LONGEST) $(sort $(dir $(call tagged,integration)))
integration:
	@$(call need,java,a JDK 17 or later (Debian: default-jdk-headless))
	@$(call need,javac,a JDK 17 or later (Debian: default-jdk-headless))
	@$(call need,mvn,Maven (Debian: maven))
	@$(call need,redis-server,Redis (Debian: redis-server))
	@$(call need,chromium,Chromium (Debian: chromium))
	@$(call need,promtool,promtool (Debian: prometheus))
	@for module in $(MODULES); do (cd $$module && go list -deps -test -tags integration ./... >/dev/null) || exit 1; done
	@go mod graph >/dev/null # go install reads the go.mod of modules that no build needs
	@go run ./internal/testing/lab/cmd/lab fetch
	@GOPROXY=off go test -tags integration -exec $(CURDIR)/internal/testing/lab/isolate -p $(AT_ONCE) -parallel 2 -toolexec $(CURDIR)/internal/testing/lab/tool -count 1 -timeout $(TIMEOUT) \
	  $(SHORT) -run '$(or $(value RUN),$(INTEGRATION_TESTS))' $(value FLAGS) $(PACKAGES) $(TEST_ARGS)

# What takes too long for every commit: every test under the race detector, the integration tests at full size, chaos, the model test and fuzzing.
nightly:
	go test -race ./...
	@$(MAKE) --no-print-directory integration SHORT=
	@$(MAKE) --no-print-directory chaos
	go test ./internal/testing/model -seeds 3000 -timeout 0
	@$(MAKE) --no-print-directory integration PACKAGES=./internal/sql TEST_ARGS='-queries 10000'
	@$(MAKE) --no-print-directory fuzz

# Starts rounds of faults until DURATION is up, with seeds that count up from SEED: make chaos DURATION=1h SEED=1234
DURATION ?= 10m
SEED ?= 0
chaos:
	@$(MAKE) --no-print-directory integration PACKAGES=./internal/testing/chaos RUN='^TestChaos$$' TIMEOUT=0 \
	  FLAGS='-v $(FLAGS)' TEST_ARGS='-duration $(DURATION) -seed $(SEED)'

# Runs each fuzz test in PACKAGES whose name matches RUN, for FUZZTIME. By default Go would spend a minute shrinking each new input.
FUZZTIME ?= 2m
fuzz:
	@for package in $$(go list $(PACKAGES)); do \
	  for name in $$(go test -list '$(or $(value RUN),.)' $$package | grep ^Fuzz); do \
	    go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(value FLAGS) $$package || exit 1; \
	  done; \
	done

# FLAGS goes to the runner: make bench FLAGS='-n 2000000 -run totals'
# The program called released is the first release, whose memory is a yardstick.
bench: bin/released jvm
	go build -o bin/ ./benchmarks ./benchmarks/workloads ./benchmarks/sinks
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/sluice ./benchmarks/nexmark
	go build -C benchmarks/peers -o $(CURDIR)/bin/ .
	go run ./internal/testing/lab/cmd/lab fetch
	internal/testing/lab/isolate bin/benchmarks -bin bin $(value FLAGS)

jvm:
	mvn -B -q -f benchmarks/peers/jvm/pom.xml -Dout=$(CURDIR)/bin/jvm compile
	echo "127.0.0.1 localhost $$(hostname)" >bin/jvm/hosts

# Asks Flink SQL again, and rewrites the answers that the tests compare with.
flink: jvm
	FLINK=$(CURDIR)/bin/jvm go test -count 1 -timeout 30m -run Flink $(value FLAGS) ./internal/sql ./benchmarks/internal/nexmark

bin/released:
	mkdir -p bin/source && git archive ced54b0 | tar -x -C bin/source
	CGO_ENABLED=0 go build -C bin/source -trimpath -o ../released ./cmd/sluice
	rm -r bin/source

# Static archives and their checksums, in dist/: make dist VERSION=v1.2.3 TARGETS=linux/amd64
VERSION ?= $(shell git describe --tags --always --dirty)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	@deploy/dist dist '$(VERSION)' $(TARGETS)
