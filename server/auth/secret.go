package auth

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/durable"
	"github.com/tidegate/tidegate/internal/placeholder"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const secretFile = "secret"

// Secret returns the secret that a server with these settings believes: the configured
// one, or else the one in dataDir. It creates nothing. If there is none, as when the
// server believes only a public key, the error wraps [fs.ErrNotExist].
func Secret(cfg config.Auth, dataDir string) ([]byte, error) {
	if cfg.Secret != "" {
		if len(cfg.Secret) < config.MinSecretBytes {
			return nil, fmt.Errorf("auth.secret is %d bytes long; use %d or more", len(cfg.Secret), config.MinSecretBytes)
		}
		return []byte(cfg.Secret), nil
	}
	if cfg.HasKey() {
		return nil, noSecretError("the server believes only auth.public_key_file or auth.jwks_url; get a token from their issuer, or set auth.secret as well")
	}
	path := filepath.Join(dataDir, secretFile)
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noSecretError(fmt.Sprintf("%q does not exist; start the server once, name its data directory, or set auth.secret", path))
	}
	if err != nil {
		return nil, fmt.Errorf("read the secret: %w", err)
	}
	secret = bytes.TrimSpace(secret)
	if err := placeholder.Check(string(secret)); err != nil {
		return nil, fmt.Errorf("the secret in %q: %w", path, err)
	}
	if len(secret) < config.MinSecretBytes {
		return nil, fmt.Errorf("the secret in %q is %d bytes long, not %d or more; restore it, or delete it and the server makes a new one",
			path, len(secret), config.MinSecretBytes)
	}
	return secret, nil
}

type noSecretError string

func (e noSecretError) Error() string { return "there is no secret to sign with: " + string(e) }
func (noSecretError) Unwrap() error   { return fs.ErrNotExist }

// createSecret gives dataDir a random secret in the named file, unless it has one.
// The secret is text with no line end, so that the file's content serves any JWT library as it is.
func createSecret(dataDir, name string) error {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dataDir, name+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())

	random := make([]byte, config.MinSecretBytes)
	_, _ = rand.Read(random) // never fails
	_, err = draft.WriteString(hex.EncodeToString(random))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces the secret of a process that got there first.
	if err := os.Link(draft.Name(), filepath.Join(dataDir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncDir(vfs.Default, dataDir)
}
