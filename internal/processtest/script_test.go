//go:build unix

package processtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// needSDK skips the test if the SDK cannot run here, except in CI.
func needSDK(t *testing.T) {
	t.Helper()
	needNodeModule(t, "ws")
}

func needNodeModule(t *testing.T, name string) {
	t.Helper()
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat(filepath.Join(moduleRoot, "node_modules", name))
	}
	need(t, "Node.js and `npm ci`", err)
}

// A script is a Node.js program from the test folder. It ends when its input does.
type script struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *os.File
	lines  *bufio.Scanner
}

// startScript gives the script a token and the nodes' URLs.
func startScript(name string, nodes ...*node) *script {
	t := nodes[0].t
	t.Helper()
	args := []string{filepath.Join("test", name), nodes[0].Token}
	for _, n := range nodes {
		args = append(args, n.API.URL)
	}
	return startProgram(t, "node", args...)
}

// startProgram starts any program that prints lines. It may not print errors.
func startProgram(t *testing.T, name string, args ...string) *script {
	t.Helper()
	s := &script{t: t, cmd: exec.CommandContext(t.Context(), name, args...)}
	var complaints strings.Builder
	s.cmd.Stderr = &complaints
	var err error
	s.input, err = s.cmd.StdinPipe()
	must(t, err)
	output, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	s.cmd.Stdout, s.output, s.lines = writer, output, bufio.NewScanner(output)

	must(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Wait() // the test's context has killed it, if it was still running
		_ = output.Close()
		if complaints.Len() > 0 {
			t.Errorf("%s complained:\n%.3000s", s.cmd.Args[:2], &complaints)
		}
	})
	return s
}

func (s *script) next() string {
	s.t.Helper()
	must(s.t, s.output.SetReadDeadline(time.Now().Add(2*patience)))
	if !s.lines.Scan() {
		s.t.Fatalf("the script said no more: %v", s.lines.Err())
	}
	return s.lines.Text()
}

func (s *script) expect(lines ...string) {
	s.t.Helper()
	for _, want := range lines {
		if got := s.next(); got != want {
			s.t.Fatalf("the script said %q, want %q of %q", got, want, lines)
		}
	}
}
