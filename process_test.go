//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// patience bounds every wait. It is long, since it only has to end a test that has failed.
const patience = time.Minute

// TestMain puts this binary on the PATH as tidegate, so the race detector sees the processes too.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tidegate": main})
}

// A process is a command whose output can be read while it runs.
type process struct {
	*rig.Child
	t              *testing.T
	stdin          io.WriteCloser
	stdout, stderr output
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) lines() int {
	return strings.Count(o.String(), "\n")
}

// start runs a line of shell in dir until it exits or the test ends.
func start(t *testing.T, dir, line string) *process {
	t.Helper()
	p, cmd := &process{t: t}, exec.CommandContext(t.Context(), "sh", "-c", "exec "+line)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &p.stdout, &p.stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	var err error
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if p.Child, err = rig.StartChild(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		<-p.Ended
		if t.Failed() {
			t.Logf("%s: %v\n%s", line, p.Cmd.ProcessState, &p.stderr)
		}
	})
	return p
}

// run returns the standard output of a line of shell that must succeed.
func run(t *testing.T, dir, line string) string {
	t.Helper()
	p := start(t, dir, line)
	p.succeed()
	return p.stdout.String()
}

// serve starts a server on a free port, and returns it with its URL.
func serve(t *testing.T, dir, flags string) (*process, string) {
	t.Helper()
	p := start(t, dir, "tidegate serve --listen 127.0.0.1:0 "+flags)
	return p, p.await(&p.stdout, `http://[\d.:]+`)
}

// await returns the first match of pattern in out.
func (p *process) await(out *output, pattern string) (match string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	until(p.t, pattern, func() bool {
		exited := p.Exited()
		match = re.FindString(out.String())
		if match == "" && exited {
			p.t.Fatalf("%s ended without %s:\n%s", p.Cmd, pattern, out)
		}
		return match != ""
	})
	return match
}

func (p *process) signal(sig syscall.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) wait() *os.ProcessState {
	p.t.Helper()
	until(p.t, "the end of "+p.Cmd.String(), p.Exited)
	return p.Cmd.ProcessState
}

func (p *process) succeed() {
	p.t.Helper()
	if state := p.wait(); !state.Success() {
		p.t.Fatalf("%s: %v", p.Cmd, state)
	}
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A record is a line from pub, sub or history.
type record struct {
	Subject string
	Seq     int
	Time    int64
	Data    int
}

func records(t *testing.T, lines string) (all []record) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		all = append(all, r)
	}
	return all
}

// call returns the status of an HTTP request, or zero if there was no answer.
func call(ctx context.Context, method, url, token, body string) int {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
