package httpapi

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	jsclient "github.com/tidegate/tidegate/js-client"
	"github.com/tidegate/tidegate/web"
)

// consolePolicy lets the console load its own files and talk to its own server, and
// nothing else. With no Trusted Types policy allowed, no string can become markup.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// fileTypes stands in for package mime, whose answers depend on the machine.
var fileTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// routeConsole serves the console at / and the SDK under /sdk/, to anyone: they hold no data.
func routeConsole(e *echo.Echo) {
	routeFiles(e, "/", web.Files, ".")
	routeFiles(e, "/sdk/", jsclient.Files, "src")
}

// routeFiles gives each file under dir a route of its own, so that any other path stays unknown.
func routeFiles(e *echo.Echo, prefix string, files fs.FS, dir string) {
	err := fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		contentType, served := fileTypes[path.Ext(name)]
		if err != nil || entry.IsDir() || !served {
			return err
		}
		content, err := fs.ReadFile(files, name)
		route := prefix + strings.TrimSuffix(strings.TrimPrefix(name, dir+"/"), "index.html")
		e.Match([]string{http.MethodGet, http.MethodHead}, route, serveFile(contentType, content))
		return err
	})
	if err != nil {
		panic(fmt.Errorf("read the embedded files: %w", err))
	}
}

// serveFile has browsers revalidate at every use, so that an upgrade never mixes old modules with new.
func serveFile(contentType string, content []byte) echo.HandlerFunc {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderContentType, contentType)
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderContentSecurityPolicy, consolePolicy)
		header.Set(echo.HeaderCacheControl, "no-cache")
		header.Set(echo.HeaderVary, echo.HeaderOrigin) // or a cache could hand another origin a copy without CORS headers
		header.Set("ETag", etag)
		http.ServeContent(c.Response(), c.Request(), "", time.Time{}, bytes.NewReader(content))
		return nil
	}
}
