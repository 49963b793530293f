// Package load is the load generator: publishers that number every message,
// and subscribers and workers that check them.
//
// It has to outrun the fastest server on one core, so it speaks WebSocket and
// HTTP on bare TCP connections, and neither allocates nor decodes JSON for a
// message. The frames and the publish routes that it uses are in protocol.go,
// and the other routes in admin.go.
package load
