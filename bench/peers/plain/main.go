// Plain is the benchmark's yardstick: a push server as one would first write
// it with coder/websocket. Each connection has a reader goroutine, a buffered
// channel and a writer goroutine, and a message is encoded once.
//
// It speaks the part of Tidegate's protocol that the benchmark uses. It has no
// store, tokens, patterns, timeouts or heartbeats, so it pays for none of them.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
)

const maxBodyBytes = 512 << 10

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "`address` to listen on")
	flag.Parse()

	h := newHub()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v1/ws", h.serveSocket)
	mux.HandleFunc("POST /v1/publish/{subject...}", h.servePublish)
	log.Fatal(http.ListenAndServe(*listen, mux))
}

func (h *hub) servePublish(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("qos") != "standard" {
		http.Error(w, "this server has no store: publish with qos=standard", http.StatusBadRequest)
		return
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil || !json.Valid(data) {
		http.Error(w, "the body must be JSON of at most 512 KiB", http.StatusBadRequest)
		return
	}
	subject := "/" + r.PathValue("subject")
	h.publish(subject, data)

	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(published{Subject: subject, QoS: "standard"})) // A publisher that has left needs no answer.
}
