package auth

import (
	"bytes"
	"crypto/elliptic"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestFirstStartCreatesAPrivateSecretThatLasts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	first := testkit.Must(New(config.Auth{}, dir))
	path := filepath.Join(dir, "secret")
	secret := testkit.Must(os.ReadFile(path))
	if got := testkit.Must(Secret(config.Auth{}, dir)); !bytes.Equal(got, secret) {
		t.Errorf("the secret is %q but the file holds %q", got, secret)
	}

	token := issue(t, jwt.SigningMethodHS256, secret, nil)
	wantAccepted(t, first, token)
	wantAccepted(t, testkit.Must(New(config.Auth{}, dir)), token)
	wantRefused(t, newVerifier(t, config.Auth{}), token, fault.Unauthorized, "signature")

	for path, want := range map[string]fs.FileMode{dir: 0o700, path: 0o600} {
		if got := testkit.Must(os.Stat(path)).Mode().Perm(); got != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o", path, got)
		}
	}
}

func TestRacingStartsAgreeOnOneSecret(t *testing.T) {
	dir := t.TempDir()
	verifiers := make([]*Verifier, 8)
	var starts sync.WaitGroup
	for i := range verifiers {
		starts.Go(func() { verifiers[i] = testkit.Must(New(config.Auth{}, dir)) })
	}
	starts.Wait()
	if err := createSecret(dir, secretFile); err != nil { // the slowest racer of all
		t.Fatal(err)
	}

	token := issue(t, jwt.SigningMethodHS256, testkit.Must(Secret(config.Auth{}, dir)), nil)
	for _, v := range verifiers {
		wantAccepted(t, v, token)
	}
	if files := testkit.Must(os.ReadDir(dir)); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
}

func TestSecretCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	if _, err := Secret(config.Auth{}, dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v", err)
	}
	if files := testkit.Must(os.ReadDir(dir)); len(files) != 0 {
		t.Errorf("the directory holds %v", files)
	}
}

func TestConfiguredKeyRetiresTheStoredSecret(t *testing.T) {
	dir := filepath.Dir(writeFile(t, "secret", []byte(testSecret+"\r\n")))
	token := issueHS256(t, nil)
	wantAccepted(t, testkit.Must(New(config.Auth{}, dir)), token)

	bySecret := config.Auth{Secret: "another " + testSecret}
	wantRefused(t, testkit.Must(New(bySecret, dir)), token, fault.Unauthorized, "signature")
	if got := testkit.Must(Secret(bySecret, dir)); string(got) != bySecret.Secret {
		t.Errorf("secret = %q", got)
	}

	byKey := config.Auth{PublicKeyFile: writeFile(t, "key.pem", publicPEM(ecdsaKey(elliptic.P256()).Public()))}
	wantRefused(t, testkit.Must(New(byKey, dir)), token, fault.Unauthorized, "no key")
	if _, err := Secret(byKey, dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v", err)
	}
}

func TestDamagedSecretIsReportedAndKept(t *testing.T) {
	for _, content := range []string{"", "cut short"} {
		path := writeFile(t, "secret", []byte(content))
		_, err := New(config.Auth{}, filepath.Dir(path))
		wantError(t, err, "restore it")
		if got := testkit.Must(os.ReadFile(path)); string(got) != content {
			t.Errorf("the file now holds %q", got)
		}
	}
}
