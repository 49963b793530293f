// Package load is the load generator: publishers that number every message,
// and subscribers and workers that check them.
//
// It has to outrun the fastest server on one core, so it speaks WebSocket, MQTT
// and HTTP on bare TCP connections, and neither allocates nor decodes JSON for a
// message. What it says to each server is in the file of that server's [Dialect].
package load
