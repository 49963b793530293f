package server

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func TestMQTTOverWebSocketKeepsTheRulesOfTheMainPort(t *testing.T) {
	t.Parallel()
	wantRefusal(t, startNode(t).Do(http.MethodGet, "/mqtt", nil), 404, "not_found", "mqtt.listen")
	n := startNode(t, withMQTT, func(c *config.Config) {
		c.Auth.Anonymous.Publish, c.TrustedProxies = []subject.Pattern{"/a"}, []string{"127.0.0.1"}
	})
	wantRefusal(t, n.Do(http.MethodGet, "/mqtt", nil), 400, "bad_request", "Upgrade")
	const protocol = "Sec-WebSocket-Protocol"
	if _, status := n.dialWith("/mqtt", protocol, "chat"); status != http.StatusBadRequest {
		t.Errorf("another subprotocol got %d", status)
	}
	if _, status := n.dialWith("/mqtt", protocol, "mqtt", "Origin", "https://stranger.example"); status != http.StatusForbidden {
		t.Errorf("a foreign site got %d", status)
	}

	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	connect := func(header http.Header, want packet.Reason) *websocket.Conn {
		t.Helper()
		//nolint:bodyclose // the library closes it
		ws, _, err := websocket.Dial(ctx, n.URL+"/mqtt", &websocket.DialOptions{HTTPHeader: header, Subprotocols: []string{"mqttv3.1", "mqtt"}})
		if err != nil || ws.Subprotocol() != "mqtt" {
			t.Fatalf("dial: %v", err)
		}
		t.Cleanup(func() { _ = ws.CloseNow() })
		_ = ws.Write(ctx, websocket.MessageBinary, new(packet.Connect).Append(nil, packet.V5))
		if _, connack, err := ws.Read(ctx); err != nil || packet.Reason(connack[3]) != want {
			t.Fatalf("with %v: got %q and %v, want 0x%02X", header, connack, err, want)
		}
		return ws
	}
	_ = connect(http.Header{"Origin": {"file://"}}, packet.NotAuthorized).CloseNow()
	ws := connect(http.Header{"Authorization": {"Bearer " + n.Token}, "X-Forwarded-For": {"192.0.2.7"}}, packet.Success)
	if listed := n.Get("/v1/admin/connections?user=root").Raw; !strings.Contains(listed, `"address":"192.0.2.7"`) {
		t.Errorf("the list is %s", listed)
	}
	ws.CloseRead(ctx)
	if err := ws.Ping(ctx); err != nil {
		t.Errorf("ping: %v", err)
	}
	if err := ws.Close(websocket.StatusNormalClosure, ""); err != nil {
		t.Errorf("close: %v", err)
	}

	ws = connect(nil, packet.Success)
	_ = ws.Write(ctx, websocket.MessageText, []byte("text"))
	if _, _, err := ws.Read(ctx); websocket.CloseStatus(err) != websocket.StatusUnsupportedData {
		t.Errorf("a text frame got %v", err)
	}
	n.awaitStats(map[string]float64{"connections": 0})
}
