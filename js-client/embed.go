// Package jsclient holds the JavaScript SDK, so that a page can import it from the server.
package jsclient

import "embed"

// Files has the SDK's modules under src/.
//
//go:embed src/*.js
var Files embed.FS
