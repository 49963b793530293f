//go:build unix

package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Programs are the paths of the two executables that a rig runs.
type Programs struct {
	Tidegate, NATS string
}

// Build compiles Tidegate into dir, and finds the NATS server that its module names as a tool.
// The working directory must be in that module, or in one that requires it. The flags are for Tidegate's go build.
func Build(ctx context.Context, dir string, flags ...string) (programs Programs, err error) {
	if programs.Tidegate, err = BuildTidegate(ctx, dir, flags...); err != nil {
		return programs, err
	}
	root, err := moduleDir(ctx)
	if err != nil {
		return programs, err
	}
	// Only the race detector needs cgo. Without it, NATS shares its compiled packages with the Makefile's builds.
	programs.NATS, err = goCommand(ctx, root, []string{"CGO_ENABLED=0"}, "tool", "-n", "nats-server")
	return programs, err
}

// BuildTidegate is [Build] for a rig without an external NATS.
func BuildTidegate(ctx context.Context, dir string, flags ...string) (program string, err error) {
	root, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	program = filepath.Join(dir, "tidegate")
	_, err = goCommand(ctx, root, nil, slices.Concat([]string{"build", "-buildvcs=false", "-o", program}, flags, []string{"."})...)
	return program, err
}

func moduleDir(ctx context.Context) (string, error) {
	return goCommand(ctx, "", nil, "list", "-m", "-f", "{{.Dir}}", "github.com/tidegate/tidegate")
}

func goCommand(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}
