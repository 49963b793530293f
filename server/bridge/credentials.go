package bridge

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/placeholder"
)

// Credentials are what a connection to a broker needs beside its address.
type Credentials struct {
	Password string
	TLS      *tls.Config // nil for plain TCP; it names no server
}

// LoadCredentials reads them anew, so a connection that calls it first picks up rotated files.
func LoadCredentials(b config.Bridge) (c Credentials, err error) {
	if c.Password, err = password(b); err != nil {
		return c, err
	}
	if b.TLS || b.CAFile != "" || b.CertFile != "" {
		c.TLS, err = tlsConfig(b)
	}
	return c, err
}

// CheckPasswords refuses a password that is an unexpanded placeholder or in quotes. One that cannot be
// read may yet appear, and is left to the connection that needs it.
func CheckPasswords(bridges []config.Bridge) error {
	for _, b := range bridges {
		if _, err := password(b); errors.Is(err, placeholder.ErrUnexpanded) || errors.Is(err, placeholder.ErrQuoted) {
			return err
		}
	}
	return nil
}

func password(b config.Bridge) (string, error) {
	text, err := readPassword(b)
	if err != nil {
		return "", err
	}
	if err := placeholder.Check(text); err != nil {
		return "", fmt.Errorf("the password in the password_file or password_env of the bridge %s: %w", b.Name, err)
	}
	return text, nil
}

func readPassword(b config.Bridge) (string, error) {
	if b.PasswordFile != "" {
		text, err := os.ReadFile(b.PasswordFile)
		if err != nil {
			return "", fmt.Errorf("password_file: %w", err)
		}
		return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), nil
	}
	text, set := os.LookupEnv(b.PasswordEnv)
	if b.PasswordEnv != "" && !set { // the name is left out, since it may be the password itself
		return "", fmt.Errorf("password_env of the bridge %s names a variable that is not set", b.Name)
	}
	return text, nil
}

func tlsConfig(b config.Bridge) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if b.CAFile != "" {
		pem, err := os.ReadFile(b.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no certificate; give one in PEM", b.CAFile)
		}
	}
	if b.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(b.CertFile, b.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}
