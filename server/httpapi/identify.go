package httpapi

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
)

// Identify returns the function that tells who a request is from, for another protocol on the same port.
func Identify(options Options) func(*http.Request) (*grant.Caller, netip.Addr, error) {
	a := &api{Options: options}
	return func(r *http.Request) (*grant.Caller, netip.Addr, error) {
		caller, err := a.identify(r)
		return caller, a.proxies().clientAddress(r), err
	}
}

// identify returns the caller whose token the request bears. Without one that is the
// anonymous caller or, from an origin that is not trusted, a caller who may do nothing.
func (a *api) identify(r *http.Request) (*grant.Caller, error) {
	token, err := bearerToken(r)
	if err != nil {
		return nil, err
	}
	if token == "" && a.originKind(r) != trustedOrigin {
		return new(grant.Caller).From(a.proxies().clientAddress(r)), nil
	}
	caller, err := a.Verifier.Verify(token)
	if token == "" {
		return caller.From(a.proxies().clientAddress(r)), err
	}
	backend, _ := a.Node.Backend()
	if backend != nil && err == nil {
		err = backend.Gateway.Revocations.Revoked(caller)
	}
	return caller, err
}

// bearerToken returns the request's token, if it has one. Credentials of other schemes are a
// proxy's, and may stand beside it. A token that is badly sent never counts as none.
func bearerToken(r *http.Request) (string, error) {
	malformed := false
	for _, header := range r.Header.Values(echo.HeaderAuthorization) {
		for credentials := range strings.SplitSeq(header, ",") {
			scheme, token, _ := strings.Cut(strings.TrimSpace(credentials), " ")
			if strings.EqualFold(scheme, "Bearer") && token != "" {
				return strings.TrimSpace(token), nil
			}
		}
		scheme, _, _ := strings.Cut(header, " ")
		isToken := strings.Contains(scheme, ".") // a JWT has dots, and no scheme does
		malformed = malformed || isToken || strings.Contains(strings.ToLower(scheme), "bearer")
	}
	if malformed {
		return "", fault.Errorf(fault.Unauthorized, "the Authorization header is not understood; send Authorization: Bearer TOKEN")
	}
	return "", nil
}
