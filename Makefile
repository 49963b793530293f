GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)
RACE ?= -race

.PHONY: build test test-go test-js test-long test-cluster-long cluster kafka lint cross bench

build:
	CGO_ENABLED=0 go build -o tidegate .

test: test-go test-js

# The process tests run alone, and from their own folder, where go test prints what they skip.
test-go: node_modules
	go test $(RACE) $$(go list ./... | grep -v /internal/processtest)
	cd internal/processtest && go test $(RACE)
	cd bench && go test $(RACE) ./...

test-js: node_modules
	npm test

# The seeded tests with many more seeds. SEED=n repeats one.
test-long:
	SEEDS=100 go test -count=1 -timeout 60m -run 'RandomUse|Transfer|PowerLoss|PlainList|OnlyOnTheEntries|BeDrained' ./server ./history ./gateway

# The cluster's model test and fault run, with more seeds and more faults. SEED=n repeats one.
test-cluster-long: node_modules
	SEEDS=$(or $(SEEDS),5) FAULT_ROUNDS=$(or $(FAULT_ROUNDS),30) go test -v -count=1 -parallel 2 -timeout 60m -run 'RandomUse|Transfer|RandomFaults' ./internal/processtest

# Three NATS servers and three nodes on loopback, until Ctrl-C.
cluster:
	@go run ./internal/testkit/rig/try $(if $(PORT),-port $(PORT))

# Apache Kafka, for the bridge's tests and benchmark. It takes Maven, and Java 17 or later.
kafka: .tools/kafka

.tools/kafka: internal/processtest/kafka-pom.xml
	rm -rf $@ $@.part
	mvn -q -B -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=$(CURDIR)/$@.part
	mv $@.part $@

lint: $(GOLANGCI) node_modules
	$(GOLANGCI) run ./...
	cd bench && $(GOLANGCI) run ./...
	npm run lint
	npm run typecheck

cross:
	for target in linux/amd64 darwin/arm64 windows/amd64; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build -o /dev/null . || exit 1; \
	done

bench: node_modules kafka
	cd bench && go run . $(ARGS)

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	mv $(@D)/golangci-lint $@
