package wsframe

import (
	"net/http"
	"runtime"
)

// WithHandshakeStack gives a request for an upgrade the stack that it will need, before it passes it on.
//
// Each handshake has a new goroutine. Left to grow by itself, its stack is copied twice from deep
// within the routes, which is a tenth of what a connection costs. Here it has only a few frames to copy.
func WithHandshakeStack(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header["Upgrade"] != nil {
			growStack()
		}
		next.ServeHTTP(w, r)
	})
}

//go:noinline
func growStack() {
	var frame [8 << 10]byte
	runtime.KeepAlive(&frame)
}
