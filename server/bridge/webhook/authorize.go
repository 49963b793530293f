package webhook

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/wire"
)

// An Authorizer asks the back end about rights, with requests that are signed as deliveries are.
type Authorizer struct {
	endpoint
}

// NewAuthorizer returns the one for auth.authorize_url.
func NewAuthorizer(cfg config.Auth, key []byte) (*Authorizer, error) {
	target, err := url.Parse(cfg.AuthorizeURL)
	if err != nil {
		return nil, errors.New("auth.authorize_url is not a URL") // err would quote it
	}
	a := new(Authorizer)
	a.init(target, key, cfg.AuthorizeConcurrency)
	return a, nil
}

// SetKey changes the key that signs the requests.
func (a *Authorizer) SetKey(key []byte) {
	a.key.Store(&key)
}

// Ask returns the back end's verdict. Any other status is none, because
// a proxy, or a back end that has the wrong secret, answers 401 or 403 to everything.
func (a *Authorizer) Ask(ctx context.Context, q wire.Question) (wire.Verdict, error) {
	answer, err := a.post(ctx, "ask_"+rand.Text(), http.Header{}, wire.Marshal(q))
	if err != nil {
		return wire.Verdict{}, err
	}
	verdict, err := wire.ParseVerdict(answer.body)
	if answer.cut {
		err = fmt.Errorf("the answer breaks off, or is longer than %d bytes", maxAnswerBytes)
	}
	switch {
	case answer.status == http.StatusForbidden && err == nil && !verdict.Allow:
	case answer.status/100 != 2:
		err = errors.New(describe(answer.status))
	}
	if err != nil {
		return wire.Verdict{}, err
	}
	return verdict, nil
}
