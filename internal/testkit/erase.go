package testkit

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
)

// An Erasure is the progress of one.
type Erasure struct {
	ID, State           string
	Messages, Snapshots uint64
	Nodes               []struct{ Rewritten bool }
}

// Erase erases some subjects, and returns the answer.
func (a API) Erase(patterns ...string) (e Erasure) {
	a.T.Helper()
	if err := json.Unmarshal([]byte(a.OK(http.MethodPost, "/v1/admin/erase", JSON{"subjects": patterns}).Raw), &e); err != nil {
		a.T.Fatal(err)
	}
	return e
}

// Erasure returns the progress of one.
func (a API) Erasure(id string) (e Erasure) {
	a.T.Helper()
	a.GetInto("/v1/admin/erase/"+id, &e)
	return e
}

// AwaitErasure waits until one is in the given state.
func (a API) AwaitErasure(id, state string) {
	a.T.Helper()
	Eventually(a.T, "the erasure is "+state, func() bool { return a.Erasure(id).State == state })
}

// FilesWith returns the files under dir that have some part of a random marker. Compression may
// break a marker up, but not all of its parts where they first appear.
func FilesWith(dir, marker string) (files []string) {
	const part = 8
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a directory has none, and a file may have gone
		for i := 0; i+part <= len(marker); i += part / 2 {
			if bytes.Contains(content, []byte(marker[i:i+part])) {
				files = append(files, filepath.Base(path))
				break
			}
		}
		return nil
	})
	return files
}
