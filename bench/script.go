//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
)

// A script is a running program with SDK clients. Its file describes the lines that it reads and prints.
type script struct {
	input, output *os.File
	lines         *bufio.Scanner
}

// startScript starts one on the load's core. The caller must close it.
func startScript(t target, file string, args ...string) (*script, error) {
	cmd := t.site.command(nodeJS, append([]string{file}, args...)...)
	cmd.Env = nil // A version manager's node needs the caller's.

	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout

	s := &script{input: input, output: output, lines: bufio.NewScanner(output)}
	if _, err := t.site.start(file, cmd, t.site.cores.load); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *script) expect(ctx context.Context, want string) error {
	defer context.AfterFunc(ctx, s.close)()
	if !s.lines.Scan() {
		return fmt.Errorf("wait until the SDK clients are %s: %w", want, cmp.Or(context.Cause(ctx), s.lines.Err(), io.EOF))
	}
	if got := s.lines.Text(); got != want {
		return fmt.Errorf("the SDK clients should be %s, but: %s", want, got)
	}
	return nil
}

func (s *script) close() {
	_ = s.input.Close() // Nothing is buffered.
	_ = s.output.Close()
}
