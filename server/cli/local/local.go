// Package local lets commands find the server that runs on a data directory.
//
// The server writes its URL there and holds a lock while it runs. The URL alone
// would outlive a crash, and lead to whatever took the port next.
package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Two files, since on Windows a locked one cannot be read.
const addressFile, lockFile = "address", "address.lock"

// Reasons why Find finds nothing.
var (
	ErrNeverRan = errors.New("no server has run there")
	ErrStopped  = errors.New("its server is not running")
)

// Announce has Find return u until the result is closed or the process ends.
// The caller must already have the directory to itself.
func Announce(dataDir string, u *url.URL) (io.Closer, error) {
	// Leaving a correct file alone lets a restart on a full disk succeed.
	if recorded, err := readAddress(dataDir); err != nil || *recorded != *u {
		if err := os.WriteFile(filepath.Join(dataDir, addressFile), []byte(u.String()+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	lock := flock.New(filepath.Join(dataDir, lockFile))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return lock, nil
}

// Find returns the URL of the server that is running on dataDir.
func Find(dataDir string) (*url.URL, error) {
	lock := flock.New(filepath.Join(dataDir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNeverRan
	case err != nil:
		return nil, err
	case free:
		return nil, ErrStopped
	}
	return readAddress(dataDir)
}

func readAddress(dataDir string) (*url.URL, error) {
	path := filepath.Join(dataDir, addressFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimSpace(string(text)))
	if err != nil || u.Host == "" {
		return nil, fmt.Errorf("%q does not hold a URL; restart the server to have it written again", path)
	}
	return u, nil
}

// URL returns where this machine reaches a server that listens on address.
func URL(address string, secure bool) *url.URL {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if secure {
		return &url.URL{Scheme: "https", Host: address}
	}
	return &url.URL{Scheme: "http", Host: address}
}

// Same reports whether given is a way to write the URL of a local server. The
// caller should go on to use server, since localhost may have a second address.
func Same(given, server *url.URL) bool {
	if given.Scheme != server.Scheme || strings.Trim(given.Path, "/") != "" || given.Port() != server.Port() {
		return false
	}
	return given.Hostname() == server.Hostname() || given.Hostname() == "localhost" && net.ParseIP(server.Hostname()).IsLoopback()
}
