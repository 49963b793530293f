GOLANGCI_VERSION := 2.12.2
GOLANGCI := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)
# The linter's cache holds absolute paths, so one that checkouts share reports files of the others.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
BUF_VERSION := 1.66.0
BUF := $(CURDIR)/.tools/buf-$(BUF_VERSION)
AUTOBAHN_VERSION := 25.10.1
AUTOBAHN := $(CURDIR)/.tools/autobahn-$(AUTOBAHN_VERSION)
WSTEST := $(AUTOBAHN)/bin/wstest
RACE ?= -race
# Only the race detector needs cgo. Without it, all other builds share their compiled packages.
export CGO_ENABLED := 0
WITH_RACE := CGO_ENABLED=$(if $(RACE),1,0) go test -vet=off $(RACE)
# These move so much data that the race detector makes them ten times slower. The code
# that they share between goroutines also runs under it, in the other tests.
BULKY := RandomUse|StuckSubscriberCosts|DiskSpace|PlainList|ShortReplay|OnlyOnTheEntries|BeDrained|NoGroupCopies|Conversion|PowerLossAtEveryWriteChanges|NotLoaded|MadeInSteps|FileIsHarmed|EndsEveryCursor|StopsAtItsBound|ErasureTakes|SameDigest|EachReportDeletes|AgreeOnWhichRequests|PageBackwardsKeeps|PagesFitAClients|RedriveAndPurgeTouch

.PHONY: build test test-binary test-go test-js test-firefox test-long test-cluster-long soak fuzz autobahn cluster kafka python generate alerts lint cross dist bench bench-greedy

build:
	go build -o tidegate .

test: test-js test-go

# The process tests run from their own folder, where go test prints what they skip. Vet is left to lint.
test-go: node_modules python
	$(WITH_RACE) -parallel 4 -skip '$(BULKY)' $$(go list ./... | grep -v /internal/processtest)
	go test -vet=off -run '$(BULKY)' ./gateway/... ./history ./server
	cd internal/processtest && $(WITH_RACE) -timeout 15m
	cd bench && go test -vet=off ./...

# Given a binary, the test files need not each ask Go whether theirs is up to date.
test-js test-firefox: export TEST_BINARY ?= $(CURDIR)/.tools/tidegate

test-binary:
	go build -buildvcs=false -o .tools/tidegate .

test-js: test-binary node_modules python
	npm test

# The browser tests again, in Firefox. For some of them: make test-firefox FILES='fleet guide' EXCEPT='theme|phone'
# Node.js runs a test whose parent matches, so the pattern also leaves out the parent of all, <root>.
test-firefox: test-binary node_modules python
	cd web && TEST_BROWSER=firefox node --test --test-concurrency=1 $(if $(EXCEPT),--test-name-pattern='^(?!<root>|.*($(EXCEPT))).') \
		$(patsubst %,test/%.test.js,$(or $(FILES),*))

# The seeded tests with many more seeds. SEED=n repeats one.
test-long:
	SEEDS=100 go test -count=1 -timeout 60m -run 'RandomUse|Transfer|PowerLoss|PlainList|OnlyOnTheEntries|BeDrained|ShareFrames|FileIsHarmed|OtherCheck' ./server ./history ./gateway/...

# The cluster's model test and fault run, with more seeds and more faults. SEED=n repeats one.
test-cluster-long: node_modules
	SEEDS=$(or $(SEEDS),5) STEPS=$(or $(STEPS),250) FAULT_ROUNDS=$(or $(FAULT_ROUNDS),30) go test -v -count=1 -parallel 2 -timeout 0 -run 'RandomUse|Transfer|RandomFaults' ./internal/processtest

# Mixed load with churn on one node, for twenty minutes or for SOAK.
soak:
	SOAK=$(or $(SOAK),20m) go test -v -count=1 -timeout 0 -run Soak ./internal/processtest

# Each fuzzer for FUZZTIME. Their seeds run with the other tests.
fuzz:
	for package in ./internal/subject ./internal/topic ./internal/wire ./internal/entry ./internal/query ./gateway/cluster \
		./server ./server/mqtt ./server/mqtt/packet ./server/wsframe; do \
		for fuzzer in $$(go test -list ^Fuzz $$package | grep ^Fuzz); do \
			go test -run ^$$ -fuzz ^$$fuzzer$$ -fuzztime $(or $(FUZZTIME),1m) $$package || exit 1; \
		done; \
	done

# The Autobahn suite's cases of framing and compression. For some of them: make autobahn CASES='5.* 12.1.1'
autobahn: $(WSTEST)
	WSTEST=$(WSTEST) CASES='$(CASES)' nice go test -v -count=1 -timeout 60m -run Autobahn ./server/socket

# The suite needs Python 2.7, which conda-forge still has.
$(WSTEST):
	micromamba create -q -y -p $(AUTOBAHN) -c conda-forge python=2.7 pip
	$(AUTOBAHN)/bin/pip install -q autobahntestsuite==$(AUTOBAHN_VERSION)

# A cluster of three nodes on loopback, with the demo, until Ctrl-C.
cluster:
	@go run ./internal/testkit/rig/try $(if $(PORT),-port $(PORT))

# Apache Kafka, for the bridge's tests and benchmark. It takes Maven, and Java 17 or later.
kafka: .tools/kafka

.tools/kafka: internal/processtest/kafka-pom.xml
	rm -rf $@ $@.part
	mvn -q -B -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=$(CURDIR)/$@.part
	mv $@.part $@

# Python with the packages that the manual's examples import.
WEBSOCKETS_VERSION := 17.4
GRPCIO_VERSION := 1.86.1
PROTOBUF_VERSION := 7.37.1
PYTHON_READY := .tools/python/ready-$(WEBSOCKETS_VERSION)-$(GRPCIO_VERSION)-$(PROTOBUF_VERSION)
python: $(PYTHON_READY)

$(PYTHON_READY):
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install -q --disable-pip-version-check websockets==$(WEBSOCKETS_VERSION) \
		grpcio==$(GRPCIO_VERSION) grpcio-tools==$(GRPCIO_VERSION) protobuf==$(PROTOBUF_VERSION)
	touch $@

# The Go code for the gRPC service, which is committed.
generate: $(BUF)
	cd api && $(BUF) generate

# promtool comes with Prometheus: on Debian, in the package prometheus.
alerts:
	promtool check rules --lint-fatal docs/monitoring/alerts.yml
	promtool test rules docs/monitoring/alerts_test.yml

lint: $(GOLANGCI) $(BUF) node_modules alerts
	cd api && $(BUF) lint && $(BUF) format --diff --exit-code
	cd api && $(BUF) generate --output ../.tools/generated && diff -r --exclude '*.proto' tidegate ../.tools/generated/tidegate
	$(GOLANGCI) run ./...
	cd bench && $(GOLANGCI) run ./...
	npm run lint
	npm run typecheck

# Only whether it builds counts, so the slow part, optimising, is left out for the other systems.
cross:
	GOOS=linux GOARCH=amd64 go build -o /dev/null .
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -o /dev/null .
	GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l -dwarf=false' -o /dev/null .

# A release has one version, the SDK's. For fewer archives: make dist PLATFORMS=linux-amd64
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
dist: RELEASE = $(shell node -p "require('./js-client/package.json').version")
dist: node_modules
	rm -rf dist && mkdir dist
	set -e; for platform in $(PLATFORMS); do \
		name=tidegate-$(RELEASE)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -o dist/$$name/ \
			-ldflags '-s -X github.com/tidegate/tidegate/server/cli.release=v$(RELEASE)' .; \
		GOOS=$${platform%-*} go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' . | sort -u | \
			while read -r module dir; do \
				echo "== $$module"; find "$$dir" -maxdepth 1 -type f | grep -Ei '/(licen[cs]e|copying|notice)[^/]*$$' | xargs cat; \
			done > dist/$$name/THIRD_PARTY.txt; \
		mkdir dist/$$name/js-client; \
		cp -R README.md CHANGELOG.md docs dist/$$name; \
		mkdir -p dist/$$name/api/tidegate/v1; \
		cp api/tidegate/v1/tidegate.proto dist/$$name/api/tidegate/v1; \
		cp js-client/README.md dist/$$name/js-client; \
		case $$platform in \
			windows-*) (cd dist && zip -qr $$name.zip $$name);; \
			*) tar -czf dist/$$name.tar.gz -C dist $$name;; \
		esac; \
		rm -r dist/$$name; \
	done
	npm pack -w js-client --pack-destination dist --loglevel warn
	cd dist && $$(command -v sha256sum || echo shasum -a 256) tidegate-* > SHA256SUMS

bench: node_modules kafka
	cd bench && go run . $(ARGS)

# Each greedy user beside an innocent one. For some of them: make bench-greedy CASES='uploads tail'
bench-greedy:
	cd bench && go run . -runs 1 -duration 10s $(ARGS) $(or $(addprefix greedy-,$(CASES)),greedy)

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

# Building it takes minutes, so take conda-forge's build where micromamba is at hand.
$(GOLANGCI):
	micromamba create -q -y -p $@.d -c conda-forge golangci-lint=$(GOLANGCI_VERSION) 2>/dev/null || \
		GOBIN=$@.d/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)
	ln -sf $@.d/bin/golangci-lint $@

$(BUF):
	micromamba create -q -y -p $@.d -c conda-forge buf=$(BUF_VERSION) 2>/dev/null || \
		GOBIN=$@.d/bin go install github.com/bufbuild/buf/cmd/buf@v$(BUF_VERSION)
	ln -sf $@.d/bin/buf $@
