package server

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/protocol"
)

// checkOrigin lets a page use the server only if it comes from the server itself or from
// an allowed origin. Others are refused outright, and not merely denied the answer,
// since a browser sends a simple POST and opens a WebSocket without asking first.
func (s *Server) checkOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, header := c.Request(), c.Response().Header()
		origin := r.Header.Get(echo.HeaderOrigin)
		if origin == "" {
			return next(c)
		}

		header.Add(echo.HeaderVary, echo.HeaderOrigin)
		if _, host, _ := strings.Cut(origin, "://"); !strings.EqualFold(host, s.publicHost(r)) && !s.config.AllowsOrigin(origin) {
			origin = origin[:min(len(origin), 200)]
			s.log.Warn("origin refused; add it to allowed_origins to let it in", "origin", origin)
			return protocol.Errorf(protocol.Forbidden, "the origin %q is not allowed; add it to allowed_origins", origin)
		}
		header.Set(echo.HeaderAccessControlAllowOrigin, origin)
		header.Set(echo.HeaderAccessControlExposeHeaders, echo.HeaderRetryAfter)
		if needsCookie(r) {
			header.Set(echo.HeaderAccessControlAllowCredentials, "true")
		}
		if r.Method != http.MethodOptions {
			return next(c)
		}

		header.Set(echo.HeaderAccessControlAllowMethods, "GET, POST, PUT, DELETE")
		header.Set(echo.HeaderAccessControlAllowHeaders, "Authorization, Cache-Control, Content-Type, Content-Encoding, Idempotency-Key, Last-Event-ID")
		header.Set(echo.HeaderAccessControlMaxAge, "7200")
		return c.NoContent(http.StatusNoContent)
	}
}
