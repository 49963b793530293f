package httpapi

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/auth"
)

// EventSource cannot set a header, and proxies log URLs. So its URL has a ticket, and the
// ticket's key is in a cookie. One small cookie serves all of a browser's tabs, users and tokens.

// ticketCookie is followed by the key's id, so that two tabs that ask for their first tickets at once both keep their keys.
const ticketCookie = "tidegate_sse_"

const ticketPath = "/v1/sse/ticket"

type ticketAnswer struct {
	Ticket      string `json:"ticket"`
	ExpiresInMS int64  `json:"expires_in_ms"`
}

// needsCookie reports whether a request asks for a ticket or shows one. No other has a use for cookies.
func needsCookie(r *http.Request) bool {
	return r.URL.Path == ticketPath || strings.HasPrefix(r.URL.Path, "/v1/sse/") && r.URL.Query().Has("ticket")
}

func issueTicket(c *call) error {
	r := c.Request()
	if c.caller.Anonymous() {
		return fault.Errorf(fault.Unauthorized, "a ticket stands for a token; send Authorization: Bearer TOKEN")
	}
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return err
	}
	token, err := bearerToken(r)
	if err != nil {
		return err
	}
	key, found := ticketKey(r)
	if !found {
		key = auth.NewTicketKey()
		c.SetCookie(keyCookie(r, key))
	}
	return answer(c, ticketAnswer{key.Seal(token, r.Header.Get(echo.HeaderOrigin)), max(1, clock.Until(c.caller.Expires).Milliseconds())})
}

// ticketKey returns a key that the browser already has.
func ticketKey(r *http.Request) (auth.TicketKey, bool) {
	for _, cookie := range r.Cookies() {
		key := auth.TicketKey(cookie.Value)
		if cookie.Name == ticketCookie+key.ID() {
			return key, true
		}
	}
	return "", false
}

// keyCookie has no Path, so the browser keeps it for the directory of the request's URL:
// the routes of event streams, under whatever prefix a proxy has given them.
func keyCookie(r *http.Request, key auth.TicketKey) *http.Cookie {
	cookie := &http.Cookie{Name: ticketCookie + key.ID(), Value: string(key), HttpOnly: true, SameSite: http.SameSiteStrictMode}
	cookie.Secure = r.TLS != nil || r.Header.Get(echo.HeaderXForwardedProto) == "https" || strings.HasPrefix(r.Header.Get(echo.HeaderOrigin), "https://")
	if r.Header.Get("Sec-Fetch-Site") == "cross-site" { // a browser says so only where it takes Secure cookies
		cookie.SameSite, cookie.Secure, cookie.Partitioned = http.SameSiteNoneMode, true, true
	}
	return cookie
}

// tokenFromQuery moves the token that the URL stands for, if any, into the Authorization header.
func tokenFromQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		token, ticket := c.QueryParam("token"), c.QueryParam("ticket")
		if token != "" && ticket != "" {
			return fault.Errorf(fault.BadRequest, `the URL has both "ticket" and "token"; leave out the token`)
		}
		if ticket != "" {
			if token, err = openTicket(c.Request(), ticket); err != nil {
				return err
			}
		}
		if token != "" {
			c.Request().Header.Set(echo.HeaderAuthorization, "Bearer "+token)
		}
		return next(c)
	}
}

func openTicket(r *http.Request, ticket string) (token string, _ error) {
	cookie, err := r.Cookie(ticketCookie + auth.TicketKeyID(ticket))
	if err != nil {
		return "", fault.Errorf(fault.Unauthorized,
			`the ticket came without its cookie; fetch it with credentials: "include", open the EventSource with withCredentials: true, and use HTTPS from another site`)
	}
	return auth.TicketKey(cookie.Value).Open(ticket, r.Header.Get(echo.HeaderOrigin))
}
