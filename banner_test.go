//go:build unix

package main

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// printedCommands waits for the end of a server's banner, and returns its indented lines.
func printedCommands(server *process) []string {
	banner := server.await(&server.stdout, `(?s).*\n  [^\n]+\n\n\z`)
	return regexp.MustCompile(`(?m)^  .+`).FindAllString(banner, -1)
}

func TestTheDemosCommandsWorkAsPrinted(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	dir := t.TempDir()
	server, _ := serve(t, dir, `--demo --data-dir "it's here"`)
	commands := printedCommands(server)
	outputs := []string{
		`"type":"update".*/position","qos":"standard".*"speed_kmh"`,
		`/event","qos":"guaranteed".*"stop"`,
		`"/demo/hello".*"seq"`,
		`"/demo/hello".*"data":{"text":"hi"}`,
		`"/demo/hello".*"seq"`,
		`"/demo/hello".*"data":{"text":"hi"}`,
		`data: .*/event"`,
	}
	if len(commands) != len(outputs) {
		t.Fatalf("the banner has these commands: %q", commands)
	}
	for i, command := range commands {
		p := start(t, dir, command)
		p.await(&p.stdout, outputs[i])
	}
}

func TestTheDemoOpensOnlyItsOwnSubjects(t *testing.T) {
	t.Parallel()
	_, url := serve(t, t.TempDir(), "--demo")
	for request, want := range map[string]int{
		"POST publish/demo/mine":     http.StatusOK,
		"GET history/demo/**":        http.StatusOK,
		"GET snapshot/demo-orders/*": http.StatusOK,
		"POST publish/demo-orders/1": http.StatusUnauthorized,
		"POST publish/demo":          http.StatusUnauthorized,
		"POST publish/other/a":       http.StatusUnauthorized,
		"DELETE snapshot/other":      http.StatusUnauthorized,
		"GET snapshot/**":            http.StatusUnauthorized,
		"GET history/*/fleet/**":     http.StatusUnauthorized,
		"GET sse/other":              http.StatusUnauthorized,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := call(t.Context(), method, url+"/v1/"+path, "", "1"); got != want {
			t.Errorf("%s: status %d, want %d", request, got, want)
		}
	}
	if state := start(t, t.TempDir(), "tidegate sub '/**' --url "+url).wait(); state.ExitCode() != 3 {
		t.Errorf("subscribing to everything: %v", state)
	}
}

func TestAPlainServerOpensOnlyToThePrintedToken(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, url := serve(t, dir, `--data-dir "it's here"`)
	token := strings.TrimSpace(run(t, dir, printedCommands(server)[0]))
	for _, c := range []struct {
		subject, token string
		want           int
	}{
		{"/orders/alice", token, http.StatusOK},
		{"/orders/alice", "", http.StatusUnauthorized},
		{"/demo/hello", "", http.StatusUnauthorized},
	} {
		if got := call(t.Context(), http.MethodPost, url+"/v1/publish"+c.subject, c.token, "1"); got != c.want {
			t.Errorf("%+v: status %d", c, got)
		}
	}
}
