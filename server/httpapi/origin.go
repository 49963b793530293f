package httpapi

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
)

// An originKind says what a request may do, going by its Origin header.
type originKind int

const (
	trustedOrigin originKind = iota // none, the server's own, or an allowed one
	appOrigin                       // a device's or an app's: it has only the token that it brings
	foreignOrigin                   // any other site's: it is refused
)

func (a *api) originKind(r *http.Request) originKind {
	origin := r.Header.Get(echo.HeaderOrigin)
	switch {
	case origin == "", config.OriginHasHost(origin, a.proxies().publicHost(r)), a.Config.Load().AllowsOrigin(origin):
		return trustedOrigin
	case config.IsSiteOrigin(origin):
		return foreignOrigin
	default:
		return appOrigin
	}
}

// checkOrigin refuses the pages of foreign sites outright, and does not merely deny them the
// answer, since a browser sends a simple POST and opens a WebSocket without asking first.
func (a *api) checkOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, header := c.Request(), c.Response().Header()
		origin := r.Header.Get(echo.HeaderOrigin)
		if origin == "" {
			return next(c)
		}

		header.Add(echo.HeaderVary, echo.HeaderOrigin)
		kind := a.originKind(r)
		if kind == foreignOrigin || kind == appOrigin && needsCookie(r) {
			return a.refuseOrigin(kind, origin[:min(len(origin), 200)])
		}
		if kind == appOrigin && mayBeAmbient(r) {
			r.Header.Del(echo.HeaderAuthorization)
		}
		header.Set(echo.HeaderAccessControlAllowOrigin, origin)
		header.Set(echo.HeaderAccessControlExposeHeaders, echo.HeaderRetryAfter)
		if needsCookie(r) {
			header.Set(echo.HeaderAccessControlAllowCredentials, "true")
		}
		if r.Method == http.MethodOptions {
			return answerPreflight(c, kind)
		}
		return next(c)
	}
}

func (a *api) refuseOrigin(kind originKind, origin string) error {
	remedy := "add it to allowed_origins"
	switch {
	case kind == appOrigin:
		return fault.Errorf(fault.Forbidden, "the origin %q is a device's or an app's, which gets no ticket; send the token itself", origin)
	case strings.EqualFold(origin, "null"):
		remedy = "serve the page over HTTP, outside a sandbox, and add that origin to allowed_origins"
	}
	a.Log.Warn("origin refused; "+remedy+" to let it in", "origin", origin)
	return fault.Errorf(fault.Forbidden, "the origin %q is not allowed; %s", origin, remedy)
}

// mayBeAmbient reports whether a request's Authorization header may be a proxy's doing, made from
// the login of a browser's user. A page can put no header on an upgrade, and one that
// brings its own token has no need to send cookies.
func mayBeAmbient(r *http.Request) bool {
	browser := strings.HasPrefix(r.UserAgent(), "Mozilla/")
	return browser && (r.Header.Get(echo.HeaderUpgrade) != "" || r.Header.Get(echo.HeaderCookie) != "")
}

// answerPreflight allows whatever headers the page asks for, such as those of its tracing library.
// It lists the server's own too, so that one cached answer serves later requests.
func answerPreflight(c echo.Context, kind originKind) error {
	const ours = "Authorization, Cache-Control, Content-Type, Content-Encoding, Idempotency-Key, Last-Event-ID"
	asked, header := c.Request().Header, c.Response().Header()
	allowed := append([]string{ours}, asked.Values(echo.HeaderAccessControlRequestHeaders)...)
	header.Add(echo.HeaderVary, echo.HeaderAccessControlRequestHeaders)
	header.Set(echo.HeaderAccessControlAllowHeaders, strings.Join(allowed, ", "))
	header.Set(echo.HeaderAccessControlAllowMethods, "GET, POST, PUT, DELETE")
	header.Set(echo.HeaderAccessControlMaxAge, "7200")
	if kind == trustedOrigin && asked.Get("Access-Control-Request-Private-Network") == "true" {
		header.Set("Access-Control-Allow-Private-Network", "true")
	}
	return c.NoContent(http.StatusNoContent)
}
