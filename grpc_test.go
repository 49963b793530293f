//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestGoProgramOfTheGRPCGuideOutlivesAKill(t *testing.T) {
	t.Parallel()
	followGRPCGuide(t, func(dir, address string) string {
		source := filepath.Join(dir, "main.go")
		testkit.Must(0, os.WriteFile(source, []byte(grpcBlock(t, "go", "", address)), 0o600))
		build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(dir, "jobs"), source)
		build.Env = append(build.Environ(), "CGO_ENABLED=0") // shares its compiled packages with the Makefile's builds
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return "./jobs"
	})
}

func TestPythonProgramOfTheGRPCGuideOutlivesAKill(t *testing.T) {
	t.Parallel()
	python := testkit.Must(filepath.Abs(".tools/python/bin/python3"))
	if _, err := os.Stat(python); err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs `make python`")
	}
	followGRPCGuide(t, func(dir, address string) string {
		testkit.Must(0, os.CopyFS(dir, os.DirFS("api/tidegate/v1")))
		testkit.Must(0, os.WriteFile(filepath.Join(dir, "jobs.py"), []byte(grpcBlock(t, "python", "", address)), 0o600))
		run(t, dir, strings.Replace(grpcBlock(t, "sh", "python3 -m grpc_tools", address), "python3", strconv.Quote(python), 1))
		return strconv.Quote(python) + " jobs.py"
	})
}

// followGRPCGuide kills the server under the guide's program, whose command install returns.
func followGRPCGuide(t *testing.T, install func(dir, address string) string) {
	const early, jobs = 20, 200
	dir := t.TempDir()
	server, url := serve(t, dir, "")
	address := strings.TrimPrefix(url, "http://")
	token := run(t, dir, "sh -e <<'END'\n{\n"+grpcBlock(t, "sh", "tidegate consumer", address)+"} >&2\nprintf %s $TIDEGATE_TOKEN\nEND")
	program := "env TIDEGATE_TOKEN=" + token + " " + install(dir, address)

	follower, worker := start(t, dir, program+" follow"), start(t, dir, program+" work")
	follower.await(&follower.stderr, "up to date")
	run(t, dir, program+" publish "+strconv.Itoa(early)) // so that some keys are sure to be repeated
	publisher := start(t, dir, program+" publish "+strconv.Itoa(jobs))
	until(t, "results of the second publisher", func() bool { return follower.stdout.lines() > 2*early })
	server.signal(syscall.SIGKILL)
	server.wait()
	follower.await(&follower.stderr, "retrying")
	worker.await(&worker.stderr, "retrying")

	server = start(t, dir, "tidegate serve --listen "+address)
	server.await(&server.stdout, "http://")
	publisher.succeed()
	api := testkit.API{T: t, URL: url, Token: strings.TrimSpace(run(t, dir, "tidegate token --admin"))}
	api.AwaitCounts("squares", testkit.Counts{Acked: jobs})
	api.Publish("/jobs/done", 0) // nothing can come after this
	follower.await(&follower.stdout, `(?m)^0\n`)

	var got, want []int
	for line := range strings.FieldsSeq(follower.stdout.String()) {
		got = append(got, testkit.Must(strconv.Atoi(line)))
	}
	for n := range jobs + 1 {
		want = append(want, n*n)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the follower printed %v, want the squares up to that of %d", got, jobs)
	}
}

// grpcBlock returns the guide's first block of code that has a language and a beginning, for a server at address.
func grpcBlock(t *testing.T, language, beginning, address string) string {
	t.Helper()
	page, err := os.ReadFile("docs/guides/grpc.md")
	match := regexp.MustCompile("(?s)```" + language + "\n(" + beginning + ".*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatalf("no %s block in docs/guides/grpc.md begins with %q: %v", language, beginning, err)
	}
	return strings.ReplaceAll(string(match[1]), "127.0.0.1:8080", address)
}
