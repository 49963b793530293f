package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/durable"
	"github.com/tidegate/tidegate/internal/fault"
)

const (
	refreshEvery = 10 * time.Minute
	retryEvery   = 10 * time.Second
	minBetween   = time.Second // junk tokens cannot make it ask the provider more often
	fetchTimeout = 5 * time.Second

	// firstAnswerWait is how long a start waits for the provider before it believes the saved keys.
	firstAnswerWait = 2 * time.Second

	// goneAfter is how long a 404 counts as an outage. A proxy gives one while the provider
	// is redeployed, but so does a provider whose tenant has been deleted.
	goneAfter = time.Hour
)

var errNoProvider = fault.Errorf(fault.Overloaded, "the token's key is unknown, and the identity provider cannot be asked just now; retry shortly")

var errNoKeys = errors.New("it has no RSA, ECDSA or Ed25519 key for signatures")

// A provider is the key set at a JWKS URL. It keeps the last one that it was given, also across restarts.
type provider struct {
	url       string
	file      string
	wanted    chan struct{} // holds one signal
	withdrawn chan struct{} // likewise; nil if nobody is to be told
	started   chan struct{} // closed when the keys may be used
	start     func()        // closes that

	// Only run uses these.
	saved        []byte // what the file holds
	missingSince time.Time

	mu      sync.Mutex
	keys    keySet
	next    *fetch // the first that has not begun
	failure error  // of the last fetch
	asked   bool   // a fetch has ended
	retired bool   // its keys have been handed over
}

type fetch struct {
	done chan struct{}
	ok   bool
}

func newProvider(address, dataDir string) *provider {
	p := &provider{
		url: address, file: filepath.Join(dataDir, fmt.Sprintf("jwks-%.8x.json", sha256.Sum256([]byte(address)))),
		wanted: make(chan struct{}, 1), started: make(chan struct{}),
		next: &fetch{done: make(chan struct{})},
	}
	p.start = sync.OnceFunc(func() { close(p.started) })
	if text, err := os.ReadFile(p.file); err == nil {
		p.saved = text
		p.keys, _ = parseKeySet(text) // a damaged copy is as good as none
	}
	return p
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// find returns the key that has signed a token, among those for its algorithm that have its id, or
// any id if it names none. If there is none, the provider may have changed its keys, under the
// same id too, so it waits for the provider to be asked.
func (p *provider) find(alg, kid string, signed func(key any) bool) (*trustedKey, error) {
	<-p.started
	signs := func(key *trustedKey) bool { return signed(key.material) }
	keys, _, next := p.lookUp(alg, kid)
	i := slices.IndexFunc(keys, signs)
	if i >= 0 {
		return keys[i], nil
	}
	signal(p.wanted)
	answered := false
	select {
	case <-next.done:
		answered = next.ok
	case <-time.After(minBetween + 2*fetchTimeout):
	}

	keys, known, _ := p.lookUp(alg, kid)
	i = slices.IndexFunc(keys, signs)
	switch {
	case i >= 0:
		return keys[i], nil
	case len(keys) > 0:
		return nil, jwt.ErrTokenSignatureInvalid
	case known || answered:
		return nil, jwt.ErrInvalidKeyType
	default:
		return nil, errNoProvider
	}
}

func (p *provider) lookUp(alg, kid string) (keys []*trustedKey, known bool, next *fetch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for use, key := range p.keys {
		if use.kid != kid && kid != "" {
			continue
		}
		known = true
		if use.alg == alg {
			keys = append(keys, key)
		}
	}
	return keys, known, p.next
}

// A ProviderStatus is how the last fetch of auth.jwks_url went.
type ProviderStatus struct {
	Trouble error // why it gave no keys; its text holds no secret
	HasKeys bool  // perhaps from an earlier one
}

// ProviderStatus returns the zero one if there is no provider.
func (v *Verifier) ProviderStatus() ProviderStatus {
	p := v.trust.Load().provider
	if p == nil {
		return ProviderStatus{}
	}
	return p.status()
}

func (p *provider) status() ProviderStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := ProviderStatus{Trouble: p.failure, HasKeys: len(p.keys) > 0}
	if p.asked && s.Trouble == nil && !s.HasKeys {
		s.Trouble = errNoKeys
	}
	return s
}

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true // fetches are rare, and a kept connection that has died silently would fail them all
	return &http.Client{Timeout: fetchTimeout, Transport: transport, CheckRedirect: stayEncrypted}
}

// fetchFirst gets the keys of a provider that is not yet in use, which must have some.
func (p *provider) fetchFirst(ctx context.Context, log *slog.Logger) error {
	p.keys = nil // nobody came in by the saved ones
	if err := p.refresh(ctx, newClient(), log); err != nil {
		return err
	}
	if len(p.keys) == 0 {
		return errNoKeys
	}
	p.start()
	return nil
}

// handOver gives a provider that is not yet in use the keys that both have, and withdraws
// the others. It reports whether there were any. With nil, it withdraws all.
func (p *provider) handOver(next *provider) (withdrew bool) {
	var keys keySet
	if next != nil {
		keys = next.keys
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = true
	return keys.succeed(p.keys)
}

func (p *provider) run(ctx context.Context, log *slog.Logger) {
	client := newClient()
	defer func() { close(p.next.done) }()
	defer p.start()
	defer time.AfterFunc(firstAnswerWait, p.start).Stop()

	for failing := false; ctx.Err() == nil; {
		p.mu.Lock()
		current := p.next
		p.next = &fetch{done: make(chan struct{})}
		p.mu.Unlock()

		err := p.refresh(ctx, client, log)
		p.mu.Lock()
		p.asked, p.failure = true, err
		p.mu.Unlock()
		current.ok = err == nil
		close(current.done)
		p.start()
		wait := refreshEvery
		if p.status().Trouble != nil {
			wait = retryEvery
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot fetch auth.jwks_url; the keys fetched before, if any, stay in use", "error", err)
		}
		failing = err != nil

		soonest := time.After(minBetween)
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

// refresh replaces the keys with those that the provider has now. An error is an outage, and changes none.
func (p *provider) refresh(ctx context.Context, client *http.Client, log *slog.Logger) error {
	text, err := p.download(ctx, client)
	if err != nil {
		return err
	}
	keys, err := parseKeySet(text)
	if err != nil {
		return err
	}
	if len(keys) == 0 && !bytes.Equal(text, p.saved) {
		log.Warn("auth.jwks_url has no RSA, ECDSA or Ed25519 key for signatures, so every token of that provider is refused")
	}
	if err := p.save(text); err != nil {
		log.Warn("cannot save the keys of auth.jwks_url, which a start during its outage needs", "error", err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired {
		return nil
	}
	if keys.succeed(p.keys) {
		signal(p.withdrawn)
	}
	p.keys = keys
	return nil
}

// download returns the provider's answer. A key set that is gone for good has no keys.
func (p *provider) download(ctx context.Context, client *http.Client) ([]byte, error) {
	const maxBytes = 1 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return nil, errors.New("the URL makes no request")
	}
	response, err := client.Do(request)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return nil, quoting.Err // without the URL, whose query may be a secret
	}
	defer response.Body.Close()
	if p.gone(response.StatusCode, time.Now()) {
		return []byte(noKeys), nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the provider answered %d", response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxBytes))
}

// gone notes the status of an answer, and reports whether the key set has been removed.
func (p *provider) gone(status int, now time.Time) bool {
	switch {
	case status == http.StatusOK:
		p.missingSince = time.Time{}
	case status == http.StatusNotFound && p.missingSince.IsZero():
		p.missingSince = now
	}
	return status == http.StatusGone || status == http.StatusNotFound && now.Sub(p.missingSince) >= goneAfter
}

// save replaces the copy durably. If it cannot, as on a full disk, it removes the old one, whose keys may have been withdrawn.
func (p *provider) save(text []byte) error {
	if bytes.Equal(text, p.saved) {
		return nil
	}
	err := replaceFile(p.file, text)
	if err == nil {
		p.saved = text
	} else {
		p.saved = nil
		_ = os.Remove(p.file) // there may be none
	}
	return errors.Join(err, durable.SyncDir(vfs.Default, filepath.Dir(p.file)))
}

func replaceFile(path string, text []byte) error {
	draft, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
