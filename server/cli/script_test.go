//go:build unix

package cli_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"tidegate": func() { os.Exit(cli.Main()) },
		"logged":   logged,
	})
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("TIDEGATE_LISTEN", "127.0.0.1:0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ack":      ack,
			"await":    await,
			"exits":    exits,
			"certify":  certify,
			"define":   define,
			"mirror":   mirror,
			"reject":   reject,
			"repeat":   repeat,
			"stranger": stranger,
		},
	})
}

// logged NAME ARGS... is tidegate with its output in NAME.out and NAME.err,
// where a script can await it while the command runs.
func logged() {
	stdout, errOut := os.Create(os.Args[1] + ".out")
	stderr, errErr := os.Create(os.Args[1] + ".err")
	if err := errors.Join(errOut, errErr); err != nil {
		panic(err)
	}
	os.Args, os.Stdout, os.Stderr = os.Args[1:], stdout, stderr
	os.Exit(cli.Main())
}

// await FILE REGEXP [VAR] waits for a match, and sets VAR to its first group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	re := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		if match := re.FindSubmatch(text); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(match[1]))
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s in:\n%s", re, text)
		}
	}
}

// exits STATUS ARGS... runs tidegate and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("tidegate", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v; want exit status %s", err, args[0])
	}
}

// repeat FILE N TEXT appends TEXT, a Go string without its quotes, N times. Each # becomes the count.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	text, err := strconv.Unquote(`"` + args[2] + `"`)
	ts.Check(err)
	content, _ := os.ReadFile(ts.MkAbs(args[0]))
	for i := range n {
		content = append(content, strings.ReplaceAll(text, "#", strconv.Itoa(i+1))...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o600))
}

// certify NAME writes NAME.crt and NAME.key, for a host that is not this one.
func certify(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(testkit.Certify(ts.MkAbs(args[0]+".crt"), ts.MkAbs(args[0]+".key"), "push.example.com"))
}

// stranger starts, at $STRANGER, a server that refuses everything and says what it was shown.
func stranger(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"error":{"code":"forbidden","message":"%s with [%s]"}}`, r.URL.Path, r.Header.Get("Authorization"))
	}))
	ts.Defer(server.Close)
	ts.Setenv("STRANGER", server.URL)
}
