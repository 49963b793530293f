package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/MicahParks/jwkset"

	"github.com/tidegate/tidegate/internal/protocol"
)

const (
	refreshEvery = 10 * time.Minute
	retryEvery   = 10 * time.Second
	leastBetween = time.Second // junk tokens cannot make it ask the provider more often
	fetchTimeout = 5 * time.Second
)

var errNoProvider = protocol.Errorf(protocol.Overloaded, "the token's key is unknown, and the identity provider cannot be asked just now; retry shortly")

// A provider is the key set at a JWKS URL. It keeps the last good one, also across restarts.
type provider struct {
	url     string
	file    string
	changed func()
	wanted  chan struct{} // holds one signal

	mu   sync.Mutex
	text []byte
	keys map[string]keyring // by kid
	next *fetch             // the first that has not begun
}

type fetch struct {
	done chan struct{}
	ok   bool
}

func newProvider(address, dataDir string, changed func()) *provider {
	p := &provider{
		url: address, changed: changed, wanted: make(chan struct{}, 1), next: &fetch{done: make(chan struct{})},
		file: filepath.Join(dataDir, fmt.Sprintf("jwks-%.8x.json", sha256.Sum256([]byte(address)))),
	}
	if text, err := os.ReadFile(p.file); err == nil {
		p.text = text
		p.keys, _ = parseKeySet(text) // a damaged copy is as good as none
	}
	return p
}

// find returns the keys for an algorithm that have the given id, or any id if the token names
// none. For an id that it does not know, it waits for the provider to be asked.
func (p *provider) find(alg, kid string) ([]any, error) {
	keys, known, next := p.lookUp(alg, kid)
	if known {
		return keys, nil
	}
	select {
	case p.wanted <- struct{}{}:
	default:
	}
	select {
	case <-next.done:
	case <-time.After(leastBetween + 2*fetchTimeout):
		return nil, errNoProvider
	}
	if keys, known, _ = p.lookUp(alg, kid); !known && !next.ok {
		return nil, errNoProvider
	}
	return keys, nil
}

func (p *provider) lookUp(alg, kid string) (keys []any, known bool, next *fetch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, ring := range p.keys {
		if id == kid || kid == "" {
			keys, known = append(keys, ring[alg]...), true
		}
	}
	return keys, known, p.next
}

func (p *provider) run(ctx context.Context, log *slog.Logger) {
	client := &http.Client{Timeout: fetchTimeout, Transport: http.DefaultTransport.(*http.Transport).Clone(), CheckRedirect: stayEncrypted}
	defer client.CloseIdleConnections()
	defer func() { close(p.next.done) }()
	for failing := false; ctx.Err() == nil; {
		p.mu.Lock()
		current := p.next
		p.next = &fetch{done: make(chan struct{})}
		p.mu.Unlock()

		err := p.refresh(ctx, client)
		current.ok = err == nil
		close(current.done)
		wait := refreshEvery
		if err != nil {
			if wait = retryEvery; !failing && ctx.Err() == nil {
				log.Warn("cannot fetch auth.jwks_url; the keys fetched before, if any, stay in use", "error", err)
			}
		}
		failing = err != nil

		soonest := time.After(leastBetween)
		select {
		case <-p.wanted:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		select {
		case <-soonest:
		case <-ctx.Done():
		}
	}
}

func stayEncrypted(next *http.Request, before []*http.Request) error {
	if len(before) >= 5 || next.URL.Scheme != "https" {
		return errors.New("it redirects too often, or not to https")
	}
	return nil
}

func (p *provider) refresh(ctx context.Context, client *http.Client) error {
	const mostBytes = 1 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return errors.New("the URL makes no request")
	}
	response, err := client.Do(request)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err // without the URL, whose query may be a secret
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the provider answered %d", response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, mostBytes))
	if err != nil {
		return err
	}
	keys, err := parseKeySet(text)
	if err != nil || bytes.Equal(text, p.text) {
		return err
	}

	p.mu.Lock()
	p.text, p.keys = text, keys
	p.mu.Unlock()
	p.changed()
	if os.WriteFile(p.file+".tmp", text, 0o600) == nil { // the copy only helps a start during an outage
		_ = os.Rename(p.file+".tmp", p.file)
	}
	return nil
}

// parseKeySet passes over the keys that cannot check a signature, such as those for encryption.
func parseKeySet(text []byte) (map[string]keyring, error) {
	var set struct{ Keys []json.RawMessage }
	_ = json.Unmarshal(text, &set) // leaves no keys
	rings := map[string]keyring{}
	for _, raw := range set.Keys {
		var m jwkset.JWKMarshal
		if json.Unmarshal(raw, &m) != nil || m.USE != "" && m.USE != jwkset.UseSig {
			continue
		}
		// Providers disagree on how to write certificates and thumbprints, and the key needs neither.
		bare := jwkset.JWKMarshal{KTY: m.KTY, CRV: m.CRV, X: m.X, Y: m.Y, N: m.N, E: m.E}
		jwk, err := jwkset.NewJWKFromMarshal(bare, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
		if err != nil {
			continue
		}
		algorithms, _ := algorithmsOf(jwk.Key()) // none for a key that is too weak
		for _, alg := range algorithms {
			if m.ALG != "" && string(m.ALG) != alg {
				continue
			}
			if rings[m.KID] == nil {
				rings[m.KID] = keyring{}
			}
			rings[m.KID].add(jwk.Key(), alg)
		}
	}
	if len(rings) == 0 {
		return nil, errors.New("the answer is not a key set with an RSA, ECDSA or Ed25519 key for signatures")
	}
	return rings, nil
}
