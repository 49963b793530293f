//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// A server is Tidegate or a peer. It is ready when GET /readyz answers 200.
type server struct {
	name   string
	peer   bool
	stores bool // whether it has guaranteed messages

	// install returns the server's executable, which it may create in dir.
	install func(ctx context.Context, opts options, dir string) (string, error)
	args    func(addr, dataDir string) []string
	env     []string // all of it: no setting leaks in from the caller's shell
}

func (s server) String() string { return s.name }

var servers = []server{
	{
		name:   "tidegate",
		stores: true,
		install: func(ctx context.Context, opts options, dir string) (string, error) {
			if opts.tidegate != "" {
				return exec.LookPath(opts.tidegate)
			}
			return goBuild(ctx, "..", filepath.Join(dir, "tidegate"))
		},
		args: func(addr, dataDir string) []string {
			return []string{"serve", "--listen", addr, "--data-dir", dataDir}
		},
		env: []string{"TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=/**", "TIDEGATE_AUTH_ANONYMOUS_PUBLISH=/**"},
	},
	{
		name: "plain",
		peer: true,
		install: func(ctx context.Context, _ options, dir string) (string, error) {
			return goBuild(ctx, "peers/plain", filepath.Join(dir, "plain"))
		},
		args: func(addr, _ string) []string { return []string{"-listen", addr} },
	},
}

// goBuild builds the command in source, a directory relative to bench/.
func goBuild(ctx context.Context, source, executable string) (string, error) {
	if _, err := os.Stat(filepath.Join(source, "main.go")); err != nil {
		return "", fmt.Errorf("%w; run the benchmark from its directory, bench/", err)
	}
	executable, err := filepath.Abs(executable)
	if err != nil {
		return "", err
	}
	log.Printf("building %s", filepath.Base(executable))
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", executable, ".")
	cmd.Dir = source
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return executable, nil
}
