// Package load is the load generator: subscribers that check every message and
// publishers that number them.
//
// It has to outrun the fastest server on one core, so it speaks WebSocket and
// HTTP on bare TCP connections, and neither allocates nor decodes JSON for a
// message. All that it knows of Tidegate's protocol is in protocol.go.
package load
