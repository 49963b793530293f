//go:build unix

package processtest

import (
	"debug/buildinfo"
	"slices"
	"testing"
)

func TestBinaryLinksTheNATSClientAndNotTheServer(t *testing.T) {
	t.Parallel()
	built, err := programs()
	must(t, err)
	info, err := buildinfo.ReadFile(built.Tidegate)
	must(t, err)
	var modules []string
	for _, dep := range info.Deps {
		modules = append(modules, dep.Path)
	}
	if !slices.Contains(modules, "github.com/nats-io/nats.go") || slices.Contains(modules, "github.com/nats-io/nats-server/v2") {
		t.Fatalf("the binary has %q", modules)
	}
}
