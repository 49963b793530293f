// Centrifuge is a push server on the centrifuge library, the core of Centrifugo, with its
// memory broker. Clients speak its own protocol; publishers use Tidegate's route.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/centrifugal/centrifuge"
)

const historySize = 1000 // messages a channel

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "`address` to listen on")
	writeDelay := flag.Duration("write-delay", 0, "how long a connection gathers messages for one write")
	flag.Parse()

	node, err := newNode(*writeDelay)
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("GET /connection/websocket", centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{
		ReadBufferSize:             512,
		UseWriteBufferPool:         true,
		ProcessCommandsOffReadLoop: true,
		WriteTimeout:               time.Minute,
	}))
	mux.HandleFunc("POST /v1/publish/{subject...}", func(w http.ResponseWriter, r *http.Request) {
		if err := publish(node, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	log.Fatal(http.ListenAndServe(*listen, mux))
}

func newNode(writeDelay time.Duration) (*centrifuge.Node, error) {
	node, err := centrifuge.New(centrifuge.Config{ClientQueueMaxSize: 64 << 20})
	if err != nil {
		return nil, err
	}
	node.OnConnecting(func(context.Context, centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		return centrifuge.ConnectReply{
			Credentials:        &centrifuge.Credentials{},
			MaxMessagesInFrame: -1,
			WriteDelay:         writeDelay,
			WriteWithTimer:     writeDelay > 0,
			ReplyWithoutQueue:  true,
		}, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnSubscribe(func(e centrifuge.SubscribeEvent, reply centrifuge.SubscribeCallback) {
			reply(centrifuge.SubscribeReply{Options: centrifuge.SubscribeOptions{EnableRecovery: e.Recoverable}}, nil)
		})
	})
	return node, node.Run()
}

// publish keeps history, in memory, only for a guaranteed message.
func publish(node *centrifuge.Node, r *http.Request) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	var options []centrifuge.PublishOption
	if r.URL.RawQuery == "qos=guaranteed" {
		options = append(options, centrifuge.WithHistory(historySize, time.Hour))
	}
	_, err = node.Publish("/"+r.PathValue("subject"), data, options...)
	return err
}
