//go:build unix

package rig

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Release1 is the commit of the first release.
const Release1 = "393c6e2"

// ErrNoCommit means that this is no clone of the repository, or one without its history.
var ErrNoCommit = errors.New("git does not have that commit")

// BuildRelease compiles Tidegate as it was at a commit, in dir, and returns the program's path.
func BuildRelease(ctx context.Context, dir, commit string) (string, error) {
	root, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	archive, err := exec.CommandContext(ctx, "git", "-C", root, "archive", "--format=zip", "-0", commit).Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s: %w", ErrNoCommit, commit, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return "", err
	}
	source := filepath.Join(dir, commit)
	if err := os.CopyFS(source, files); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", "tidegate", ".")
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", commit, err, out)
	}
	return filepath.Join(source, "tidegate"), nil
}
