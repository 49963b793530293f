// Package wire is Tidegate's JSON: the frames and answers that the server sends, and the
// requests, bodies and queries that it reads.
package wire

import "github.com/tidegate/tidegate/internal/fault"

// The WebSocket close codes that the server chooses.
const (
	CloseRestarting   = 1012
	CloseOverloaded   = 1013
	CloseMisuse       = 4000
	CloseTokenExpired = 4001
	CloseTokenRefused = 4003
)

// CloseStatus returns the close code for a connection that is refused because of err.
func CloseStatus(err error) uint16 {
	switch code := fault.Public(err).Code; {
	case code == fault.TokenExpired:
		return CloseTokenExpired
	case code.RetryAfter() > 0:
		return CloseOverloaded
	default:
		return CloseTokenRefused
	}
}
