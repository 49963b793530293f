// Package web holds the browser console, which uses only the public SDK and HTTP API.
package web

import "embed"

// Files is the console as it is served: index.html, and all that it loads under console/.
//
//go:embed index.html console
var Files embed.FS
