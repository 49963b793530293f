package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// FuzzMQTTConnection sends any bytes to a real server. That may send only what the standard allows, and must close in good order.
func FuzzMQTTConnection(f *testing.F) {
	cfg := config.Default()
	cfg.Listen, cfg.DataDir, cfg.Auth.Secret = "127.0.0.1:0", "/data", testSecret
	cfg.Auth.Anonymous.Publish, cfg.Auth.Anonymous.Subscribe = []subject.Pattern{"/a/**"}, []subject.Pattern{"/a/**"}
	withMQTT(&cfg)
	server := testkit.Must(open(cfg, slog.New(slog.DiscardHandler), vfs.NewMem()))
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	f.Cleanup(func() {
		stop()
		<-served
	})

	for _, version := range bothMQTTVersions {
		var script []byte
		for _, p := range []packet.Packet{
			&packet.Connect{ClientID: "a", CleanStart: true, KeepAlive: 60, Will: &packet.Will{Topic: "a/will"}},
			&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "a/#", QoS: 2}}},
			&packet.Publish{Topic: "a/b", Retain: true, Payload: []byte(`{"a": 1}`), Properties: packet.Properties{TopicAlias: 1, ResponseTopic: "a/c"}},
			mqttNumber("a/b", 1, 1), mqttNumber("a/b", 2, 2), &packet.Ack{Type: packet.PUBREL, ID: 2}, &packet.Ack{Type: packet.PUBACK, ID: 1},
			new(packet.Pingreq), mqttNumber("b", 1, 3), new(packet.Disconnect),
		} {
			script = p.Append(script, version)
		}
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		port, _ := server.MQTTAddrs()
		c := testkit.DialMQTT(t, "mqtt://"+port.String(), packet.V311)
		_, _ = c.Write(sent)
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		answer, err := io.ReadAll(c)
		if err != nil && len(answer) > 0 {
			t.Fatalf("after %q: %v", answer, err)
		}
		if err311, err5 := checkServerPackets(answer, packet.V311), checkServerPackets(answer, packet.V5); err311 != nil && err5 != nil {
			t.Fatalf("the server sent %q: %v in 3.1.1, and %v in 5", answer, err311, err5)
		}
	})
}

func checkServerPackets(sent []byte, version packet.Version) error {
	for i, over := 0, false; len(sent) > 0; i++ {
		first, length, headerBytes, err := packet.Header(sent)
		if err != nil || headerBytes == 0 || headerBytes+length > len(sent) {
			return errors.New("a packet is cut short")
		}
		p, err := packet.DecodeFromServer(version, first, sent[headerBytes:headerBytes+length])
		if err != nil {
			return err
		}
		connack, isConnack := p.(*packet.Connack)
		if over || isConnack != (i == 0) {
			return errors.New("a packet is out of place")
		}
		sent, over = sent[headerBytes+length:], isConnack && connack.Reason.Failed() || packet.TypeOf(first) == packet.DISCONNECT
	}
	return nil
}
