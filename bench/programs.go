//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A program is something that a run starts.
type program struct {
	name string
	// install returns the executable, which it may create in dir.
	install func(ctx context.Context, opts options, dir string) (string, error)
}

func (p program) String() string { return p.name }

// servers are the programs that -servers chooses from.
var servers = []program{tidegate, bun, centrifuge, natsServer, mosquitto, barePebble, plain}

var (
	tidegate = program{"tidegate", func(ctx context.Context, opts options, dir string) (string, error) {
		if opts.tidegate != "" {
			return exec.LookPath(opts.tidegate)
		}
		return goBuild(ctx, "..", filepath.Join(dir, "tidegate"))
	}}
	plain, centrifuge, barePebble = goPeer("plain"), goPeer("centrifuge"), goPeer("pebble")

	bun = program{"bun", func(context.Context, options, string) (string, error) { return fromNPM("bun/bin/bun.exe") }}
	// natsServer is the one that the product's own tests use.
	natsServer = program{"nats", func(ctx context.Context, _ options, _ string) (string, error) {
		log.Print("building nats-server")
		return goCommand(ctx, "..", nil, "tool", "-n", "nats-server")
	}}
	nodeJS = program{"node", func(context.Context, options, string) (string, error) {
		if _, err := fromNPM("ws"); err != nil {
			return "", err
		}
		return exec.LookPath("node")
	}}
)

func goPeer(name string) program {
	return program{name, func(ctx context.Context, _ options, dir string) (string, error) {
		return goBuild(ctx, "peers/"+name, filepath.Join(dir, name))
	}}
}

// fromNPM returns the path of an installed file.
func fromNPM(name string) (string, error) {
	path := filepath.Join("../node_modules", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; run `npm ci` in the repository's root", err)
	}
	return path, nil
}

// goBuild builds the command in source, a directory relative to bench/.
func goBuild(ctx context.Context, source, executable string) (string, error) {
	executable, err := filepath.Abs(executable)
	if err != nil {
		return "", err
	}
	log.Printf("building %s", filepath.Base(executable))
	_, err = goCommand(ctx, source, []string{"CGO_ENABLED=0"}, "build", "-buildvcs=false", "-o", executable, ".")
	return executable, err
}

// goCommand runs go in the directory of a main package, and returns its output.
func goCommand(ctx context.Context, source string, env []string, args ...string) (string, error) {
	if _, err := os.Stat(filepath.Join(source, "main.go")); err != nil {
		return "", fmt.Errorf("%w; run the benchmark from its directory, bench/", err)
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = source, &complaint
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}
