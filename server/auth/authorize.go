package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
)

// authorizeSeedFile stands in for the secret of tokens, on a server that has none.
const authorizeSeedFile = "authorize_seed"

// AuthorizeSecret returns the secret that signs the requests to auth.authorize_url. Unless it is configured, it is
// a one-way hash of the secret of tokens, so that all nodes have the same and its holder cannot make a token.
// Failing that, it is the node's own. It creates nothing: until a server has, the error wraps [fs.ErrNotExist].
func AuthorizeSecret(cfg config.Auth, dataDir string) (string, error) {
	if cfg.AuthorizeSecret != "" {
		return cfg.AuthorizeSecret, nil
	}
	seed, err := Secret(cfg, dataDir)
	if OwnAuthorizeSecret(cfg) {
		if seed, err = os.ReadFile(filepath.Join(dataDir, authorizeSeedFile)); err != nil {
			err = fmt.Errorf("%w; start the server once, name its data directory, or set auth.authorize_secret", err)
		} else if len(seed) < config.MinSecretBytes {
			err = fmt.Errorf("%q in the data directory is too short; restore it, or delete it and the server makes a new one", authorizeSeedFile)
		}
	}
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, seed)
	mac.Write([]byte("tidegate authorize_secret")) // has no dot, so the hash is the signature of no token
	return config.SigningSecret(mac.Sum(nil)), nil
}

// OwnAuthorizeSecret reports whether nothing that is configured gives the [AuthorizeSecret], and tokens have no secret either.
func OwnAuthorizeSecret(cfg config.Auth) bool {
	return cfg.AuthorizeURL != "" && cfg.AuthorizeSecret == "" && cfg.Secret == "" && cfg.HasKey()
}

// EnsureAuthorizeSecret is [AuthorizeSecret] for a server, after [New]. It creates the node's own if need be.
func EnsureAuthorizeSecret(cfg config.Auth, dataDir string) (string, error) {
	if secret, err := AuthorizeSecret(cfg, dataDir); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if err := createSecret(dataDir, authorizeSeedFile); err != nil {
		return "", fmt.Errorf("create a secret in %q: %w; choose another data_dir or set auth.authorize_secret", dataDir, err)
	}
	return AuthorizeSecret(cfg, dataDir)
}

// forBackEnd leaves out the claims that differ between two tokens for the same thing. The
// back end never sees them, so its answer holds for the next token too.
func (c claims) forBackEnd() *grant.Claims {
	lasting := maps.Clone(c)
	for _, name := range []string{"exp", "iat", "nbf", "jti"} {
		delete(lasting, name)
	}
	text, _ := json.Marshal(lasting) // it was parsed from JSON, and its keys come out sorted
	return grant.NewClaims(text)
}
