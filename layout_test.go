package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tidegate/tidegate"

// layers lists the folders from the top down. A package may import its own layer and those below.
var layers = []string{
	"",
	"/server/cli",
	"/server/demo",
	"/server",
	"/server/health",
	"/server/httpapi",
	"/server/users",
	"/server/grpcapi",
	"/server/mqtt",
	"/server/socket",
	"/server/session",
	"/server/netio",
	"/server/wsframe",
	"/server/bridge",
	"/server/recent",
	"/server/admit",
	"/server/auth",
	"/web",
	"/js-client",
	"/gateway/cluster",
	"/gateway",
	"/gateway/retention",
	"/gateway/tenant",
	"/gateway/presence",
	"/gateway/dispatch",
	"/gateway/view",
	"/gateway/fanout",
	"/gateway/revocation",
	"/gateway/rights",
	"/gateway/state",
	"/gateway/erasure",
	"/gateway/mqttsession",
	"/gateway/release1",
	"/gateway/consumer",
	"/gateway/report",
	"/gateway/supersede",
	"/gateway/queue",
	"/gateway/task",
	"/gateway/journal",
	"/gateway/policy",
	"/history",
	"/snapshot",
	"/config",
	"/internal",
	"/server/mqtt/packet", // imports nothing, so the bridge and the test kit can use it
	"/api",
}

// unknown lists what some packages must not import, although it is below them.
var unknown = map[string][]string{
	"/gateway":             {"net", "net/http", "/api/tidegate/v1"},
	"/gateway/dispatch":    {"net", "net/http", "/internal/wire"},
	"/gateway/fanout":      {"net", "net/http", "/internal/wire", "/config"},
	"/gateway/view":        {"net", "net/http", "/internal/wire", "/config"},
	"/gateway/state":       impure,
	"/gateway/erasure":     impure,
	"/gateway/release1":    impure,
	"/gateway/mqttsession": impure,
	"/gateway/report":      impure,
	"/gateway/supersede":   impure,
	"/gateway/consumer":    impure,
	"/gateway/queue":       impure,
}

var impure = []string{"time", "sync", "sync/atomic", "math/rand/v2", "/internal/clock", "/config", "/internal/push", "/internal/wire"}

// layerOf returns the index of the most specific layer that holds a package, or -1.
func layerOf(pkg string) int {
	for path := strings.TrimPrefix(pkg, module); ; {
		if i := slices.Index(layers, path); i >= 0 {
			return i
		}
		if path = path[:strings.LastIndex(path, "/")]; path == "" {
			return -1
		}
	}
}

func TestImportsRunDownwards(t *testing.T) {
	listed, err := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listed)) {
		fields := strings.Fields(line)
		pkg, layer := fields[0], layerOf(fields[0])
		if layer < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range fields[1:] {
			if strings.HasPrefix(imported, module+"/") && layerOf(imported) < layer {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
			if slices.Contains(unknown[strings.TrimPrefix(pkg, module)], strings.TrimPrefix(imported, module)) {
				t.Errorf("%s imports %s, which it must know nothing of", pkg, imported)
			}
		}
	}
}
