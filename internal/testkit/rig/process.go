//go:build unix

package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// What a process has in its folder.
const configFile, logFile, dataDir = "config", "log", "data"

// A Process is a server that can be started again and again, on the same folder and ports.
// One goroutine at a time may start, stop or signal it.
type Process struct {
	Name string   // such as node1 or nats3
	Dir  string   // holds its configuration, its log and its data
	Env  []string // added to its environment from the next start

	ready    func() bool
	links    []*link
	run      *Child // the latest, or nil
	logStart int64  // where its part of the log begins
}

// ConfigFile returns the path of the configuration, which each start writes anew.
func (p *Process) ConfigFile() string { return filepath.Join(p.Dir, configFile) }

// LogFile returns the path of all that the process has written, across its restarts.
func (p *Process) LogFile() string { return filepath.Join(p.Dir, logFile) }

// DataDir returns the path of the store.
func (p *Process) DataDir() string { return filepath.Join(p.Dir, dataDir) }

// configure writes JSON, which both programs accept in place of their usual formats.
func (p *Process) configure(settings map[string]any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // NATS cannot read \u003e for its wildcard
	if err := encoder.Encode(settings); err != nil {
		return err
	}
	return os.WriteFile(p.ConfigFile(), text.Bytes(), 0o600)
}

// command keeps the caller's environment out, since TIDEGATE_* variables would beat the file.
func (p *Process) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, slices.Concat(args, []string{"--config", p.ConfigFile()})...)
	cmd.Dir, cmd.SysProcAttr = p.Dir, childAttributes()
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, p.Env...)
	return cmd
}

func (p *Process) start(program string, args ...string) error {
	return p.launch(p.command(context.Background(), program, args...))
}

func (p *Process) launch(cmd *exec.Cmd) error {
	if p.Running() {
		return fmt.Errorf("start %s: it is running", p.Name)
	}
	log, err := os.OpenFile(p.LogFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	child, err := StartChild(cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	p.run, p.logStart = child, info.Size()
	return nil
}

// Running reports whether the process exists, paused or not.
func (p *Process) Running() bool {
	return p.run != nil && !p.run.Exited()
}

// PID returns the id of the latest start.
func (p *Process) PID() int {
	return p.run.Cmd.Process.Pid
}

// Log returns what the process has written since its latest start.
func (p *Process) Log() string {
	return p.logFrom(p.logStart)
}

func (p *Process) logFrom(offset int64) string {
	text, _ := os.ReadFile(p.LogFile()) // there is none before the first start
	return string(text[min(offset, int64(len(text))):])
}

// Ready reports whether the process says that it is fit for traffic.
func (p *Process) Ready() bool {
	return p.ready()
}

func answersOK(url string) func() bool {
	return func() bool {
		response, err := prober.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
}

// AwaitReady waits until the process is ready, and fails if it ends instead.
func (p *Process) AwaitReady(ctx context.Context) error {
	err := poll(ctx, func() (bool, error) {
		if !p.Running() {
			return false, errors.New("it is not running")
		}
		return p.Ready(), nil
	})
	if err != nil {
		return fmt.Errorf("wait until %s is ready: %w; its log ends:\n%s", p.Name, err, lastLines(p.logFrom(0), 5))
	}
	return nil
}

// Wait waits until the process has ended, and returns its exit code, or -1 after a fatal signal.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.run.Ended:
		return p.run.Cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait until %s ends: %w", p.Name, context.Cause(ctx))
	}
}

// Stop ends the process by SIGTERM, and fails unless it exits cleanly.
func (p *Process) Stop(ctx context.Context) error {
	p.signal(syscall.SIGTERM)
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		err = fmt.Errorf("stop %s: exit code %d", p.Name, code)
	}
	return err
}

// Kill ends the process by SIGKILL, if it is running, and waits for that.
func (p *Process) Kill() {
	if p.Running() {
		p.signal(syscall.SIGKILL)
		<-p.run.Ended
	}
}

// Pause freezes the process, with its sockets open, until Resume.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

// Wipe kills the process and removes its store.
func (p *Process) Wipe() error {
	p.Kill()
	return os.RemoveAll(p.DataDir())
}

func (p *Process) signal(sig syscall.Signal) {
	_ = p.run.Cmd.Process.Signal(sig) // fails only if it has ended
}
