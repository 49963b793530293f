// Package golden compares what a test has recorded with a file that holds an earlier recording.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

// Check fails the test unless testdata/golden/name.txt holds exactly got. With -update it writes the file instead.
func Check(t testing.TB, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	changes := diff.Diff(path, want, "now", []byte(got))
	if changes != nil {
		t.Errorf("the bytes have changed; if that is meant, run this test with -update\n%s", changes)
	}
}
