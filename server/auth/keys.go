package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/charset"
)

const minRSABits = 2048 // RFC 7518, section 3.3

// A keyring holds the keys for each algorithm that the server accepts. A token chooses
// only among these pairs, so it cannot have a public key used as a secret.
type keyring map[string][]*trustedKey

// A trustedKey checks signatures. The callers who came in by it share its flag.
type trustedKey struct {
	material  any // a secret's bytes, or a public key
	withdrawn atomic.Bool
}

func loadKeys(cfg config.Auth, dataDir string) (keyring, error) {
	keys := keyring{}
	if cfg.PublicKeyFile != "" {
		if err := keys.addPublicKey(cfg.PublicKeyFile); err != nil {
			return nil, fmt.Errorf("auth.public_key_file %q: %w", cfg.PublicKeyFile, err)
		}
	}
	if cfg.PreviousSecret != "" {
		keys.add([]byte(cfg.PreviousSecret), secretAlgorithms...)
	}
	if cfg.Secret == "" && cfg.HasKey() {
		return keys, nil
	}
	secret, err := Secret(cfg, dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createSecret(dataDir, secretFile); err != nil {
			return nil, fmt.Errorf("create a secret in %q: %w; choose another data_dir or set auth.secret", dataDir, err)
		}
		secret, err = Secret(cfg, dataDir)
	}
	if err != nil {
		return nil, err
	}
	keys.add(secret, secretAlgorithms...)
	return keys, nil
}

func (keys keyring) add(key any, algorithms ...string) {
	for _, alg := range algorithms {
		if keys.index(alg, key) < 0 {
			keys[alg] = append(keys[alg], &trustedKey{material: key})
		}
	}
}

// index returns where a key is among those for an algorithm, or -1.
func (keys keyring) index(alg string, material any) int {
	return slices.IndexFunc(keys[alg], func(key *trustedKey) bool { return fingerprint(key.material) == fingerprint(material) })
}

// succeed is like [keySet.succeed].
func (keys keyring) succeed(before keyring) (withdrew bool) {
	for alg, earlier := range before {
		for _, key := range earlier {
			i := keys.index(alg, key.material)
			if i >= 0 {
				keys[alg][i] = key
			} else {
				key.withdrawn.Store(true)
				withdrew = true
			}
		}
	}
	return withdrew
}

// RFC 9864 has renamed EdDSA for its curve.
const ed25519Algorithm = "Ed25519"

func init() {
	jwt.RegisterSigningMethod(ed25519Algorithm, func() jwt.SigningMethod { return jwt.SigningMethodEdDSA })
}

var secretAlgorithms = []string{"HS256", "HS384", "HS512"}

var curveAlgorithms = map[elliptic.Curve]string{elliptic.P256(): "ES256", elliptic.P384(): "ES384", elliptic.P521(): "ES512"}

func (keys keyring) addPublicKey(file string) error {
	block, err := readPublicBlock(file)
	if err != nil {
		return err
	}
	key, err := parsePublicKey(block)
	if err != nil {
		return fmt.Errorf("its %.40q block is unusable: %w; give an RSA, ECDSA or Ed25519 public key or certificate", block.Type, err)
	}
	algorithms, err := algorithmsOf(key)
	keys.add(key, algorithms...)
	return err
}

func algorithmsOf(key crypto.PublicKey) ([]string, error) {
	switch key := key.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() < minRSABits {
			return nil, fmt.Errorf("the RSA key has %d bits; use one of %d or more", key.N.BitLen(), minRSABits)
		}
		return []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}, nil
	case *ecdsa.PublicKey:
		alg, ok := curveAlgorithms[key.Curve]
		if !ok {
			return nil, fmt.Errorf("no JWT algorithm uses the curve %s; use P-256, P-384 or P-521", key.Params().Name)
		}
		return []string{alg}, nil
	case ed25519.PublicKey:
		return []string{"EdDSA"}, nil
	default:
		return nil, errors.New("no JWT algorithm uses this kind of key; use RSA, ECDSA or Ed25519")
	}
}

// readPublicBlock returns the only PEM block of file. Several are refused: believing
// them all would believe the authorities of a certificate chain too.
func readPublicBlock(file string) (*pem.Block, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if text, err = charset.Decode(text, ""); err != nil {
		return nil, errors.New("it is not text; convert it to PEM, as with `openssl pkey -pubin -inform DER -in FILE`")
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE KEY") {
			return nil, errors.New("it holds a private key, which belongs with the issuer; give the public half, from `openssl pkey -pubout -in FILE`")
		}
		blocks = append(blocks, block)
	}
	switch len(blocks) {
	case 0:
		return nil, errors.New("it holds no PEM block; give a file that starts with -----BEGIN PUBLIC KEY-----")
	case 1:
		return blocks[0], nil
	default:
		return nil, fmt.Errorf("it holds %d PEM blocks; keep only the key or certificate that signs tokens", len(blocks))
	}
}

func parsePublicKey(block *pem.Block) (crypto.PublicKey, error) {
	switch block.Type {
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	default:
		return x509.ParsePKIXPublicKey(block.Bytes)
	}
}

// Fingerprints returns a hash of each key, by which nodes can tell that they share one.
func (t *Trust) Fingerprints() (prints []string) {
	for _, keys := range t.keys {
		for _, key := range keys {
			prints = append(prints, fingerprint(key.material))
		}
	}
	if t.provider != nil {
		prints = append(prints, fingerprint([]byte(t.config.Issuer))) // its keys come and go
	}
	slices.Sort(prints)
	return slices.Compact(prints)
}

func fingerprint(key any) string {
	material, isText := key.([]byte)
	if !isText {
		material, _ = x509.MarshalPKIXPublicKey(key) // it was parsed from that form
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(append([]byte("tidegate key "), material...)))
}
