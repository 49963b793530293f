package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// subjectRoutes are followed by a subject or a pattern, in which every slash counts.
var subjectRoutes = []string{"/v1/publish", "/v1/snapshot", "/v1/history", "/v1/sse"}

// tidyPath routes a request as if it lacked the spare slashes that come of joining URLs.
// A redirect would not do, since WebSocket clients follow none.
func tidyPath(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if strings.Contains(r.URL.Path, "//") || strings.HasSuffix(r.URL.Path, "/") {
			r.URL.RawPath = withoutSpareSlashes(r.Method, r.URL.EscapedPath())
			r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // net/http has refused what cannot be decoded
		}
		return next(c)
	}
}

// withoutSpareSlashes leaves those slashes of an escaped path that may stand beside a missing
// name, where the request would otherwise act on something else.
func withoutSpareSlashes(method, path string) string {
	var tidy strings.Builder
	for rest := path; rest != ""; {
		segment, after, more := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		if segment == "" {
			break
		}
		tidy.WriteString("/" + segment)
		if more && startsName(tidy.String(), after) {
			return tidy.String() + "/" + after
		}
		rest = after
	}
	reads := method == http.MethodGet || method == http.MethodHead
	if tidy.Len() == 0 || strings.HasSuffix(path, "/") && !reads {
		tidy.WriteByte('/')
	}
	return tidy.String()
}

// startsName reports whether the slashes in what follows a route are part of a name.
func startsName(route, rest string) bool {
	if route == "/v1/consumers" {
		return strings.HasPrefix(rest, "/dead-letters") // the consumer's name is empty
	}
	if route == usersRoute {
		return true
	}
	return slices.Contains(subjectRoutes, route) && rest != "/ticket" // the same subject without its slash, and a route too
}

// pathName returns what stands for the * of the route, percent-decoded exactly once.
// Echo's own parameter is decoded only sometimes.
func pathName(c echo.Context) string {
	return c.Request().URL.Path[len(c.Path())-len("*"):]
}

func pathPattern(c echo.Context) (subject.Pattern, error) {
	return wire.ParsePattern(pathName(c))
}
