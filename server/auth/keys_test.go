package auth

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/testkit"
)

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func publicPEM(key crypto.PublicKey) []byte {
	return toPEM("PUBLIC KEY", testkit.Must(x509.MarshalPKIXPublicKey(key)))
}

func ecdsaKey(curve elliptic.Curve) *ecdsa.PrivateKey {
	return testkit.Must(ecdsa.GenerateKey(curve, rand.Reader))
}

func writeFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryKindOfPublicKeyVerifies(t *testing.T) {
	rsaKey := testkit.Must(rsa.GenerateKey(rand.Reader, 2048))
	p256, p384, p521 := ecdsaKey(elliptic.P256()), ecdsaKey(elliptic.P384()), ecdsaKey(elliptic.P521())
	edKey := ed25519.NewKeyFromSeed([]byte(testSecret))
	certificate := testkit.Must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, p256.Public(), p256))
	fromWindows := append([]byte("\ufeff"), bytes.ReplaceAll(publicPEM(p256.Public()), []byte("\n"), []byte("\r\n"))...)

	for name, c := range map[string]struct {
		file       []byte
		key        crypto.Signer
		algorithms []string
	}{
		"RSA":          {publicPEM(rsaKey.Public()), rsaKey, []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}},
		"PKCS1":        {toPEM("RSA PUBLIC KEY", x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey)), rsaKey, []string{"RS256"}},
		"P-256":        {publicPEM(p256.Public()), p256, []string{"ES256"}},
		"P-384":        {publicPEM(p384.Public()), p384, []string{"ES384"}},
		"P-521":        {publicPEM(p521.Public()), p521, []string{"ES512"}},
		"Ed25519":      {publicPEM(edKey.Public()), edKey, []string{"EdDSA"}},
		"certificate":  {toPEM("CERTIFICATE", certificate), p256, []string{"ES256"}},
		"BOM and CRLF": {fromWindows, p256, []string{"ES256"}},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVerifier(t, config.Auth{PublicKeyFile: writeFile(t, "key.pem", c.file)})
			for _, alg := range c.algorithms {
				wantAccepted(t, v, issue(t, jwt.GetSigningMethod(alg), c.key, nil))
			}
			publicKeyAsSecret := issue(t, jwt.SigningMethodHS256, c.file, nil)
			wantRefused(t, v, publicKeyAsSecret, fault.Unauthorized, `no key for the token's algorithm "HS256"`)
		})
	}
}

func TestSecretAndPublicKeyCombine(t *testing.T) {
	key := ecdsaKey(elliptic.P256())
	v := newVerifier(t, config.Auth{Secret: testSecret, PublicKeyFile: writeFile(t, "key.pem", publicPEM(key.Public()))})
	for _, method := range []jwt.SigningMethod{jwt.SigningMethodHS256, jwt.SigningMethodHS384, jwt.SigningMethodHS512} {
		wantAccepted(t, v, issue(t, method, []byte(testSecret), nil))
	}
	wantAccepted(t, v, issue(t, jwt.SigningMethodES256, key, nil))
	wantRefused(t, v, issue(t, jwt.SigningMethodES256, ecdsaKey(elliptic.P256()), nil), fault.Unauthorized, "signature")
	wantRefused(t, v, issue(t, jwt.SigningMethodHS256, publicPEM(key.Public()), nil), fault.Unauthorized, "signature")
}

func TestUnusableKeyStopsTheStart(t *testing.T) {
	key := ecdsaKey(elliptic.P256())
	public, private := publicPEM(key.Public()), toPEM("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(key)))
	for _, c := range []struct {
		file  []byte
		words string
	}{
		{private, "private key"},
		{slices.Concat(public, toPEM("EC PRIVATE KEY", testkit.Must(x509.MarshalECPrivateKey(key)))), "private key"},
		{slices.Concat(public, public), "2 PEM blocks"},
		{[]byte(`{"kty":"EC"}`), "no PEM block"},
		{testkit.Must(x509.MarshalPKIXPublicKey(key.Public())), "convert it to PEM"},
		{toPEM("CERTIFICATE", []byte("damaged")), `"CERTIFICATE" block is unusable`},
		{publicPEM(testkit.Must(rsa.GenerateKey(rand.Reader, 1024)).Public()), "1024 bits"},
		{publicPEM(ecdsaKey(elliptic.P224()).Public()), "P-224"},
		{publicPEM(testkit.Must(ecdh.X25519().GenerateKey(rand.Reader)).Public()), "this kind of key"},
	} {
		_, err := New(config.Auth{PublicKeyFile: writeFile(t, "key.pem", c.file)}, t.TempDir())
		wantError(t, err, c.words)
	}
	_, err := New(config.Auth{PublicKeyFile: filepath.Join(t.TempDir(), "absent.pem")}, t.TempDir())
	wantError(t, err, "auth.public_key_file")
	_, err = New(config.Auth{Secret: testSecret[1:]}, t.TempDir())
	wantError(t, err, "31 bytes")
}
