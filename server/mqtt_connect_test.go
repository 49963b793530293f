package server

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

var bothMQTTVersions = []packet.Version{packet.V311, packet.V5}

func loginWith(token string) *packet.Connect {
	return &packet.Connect{CleanStart: true, UserName: packet.Some("ignored"), Password: []byte(token)}
}

// wantConnectRefused sends bytes, with many more behind them that the server never reads as packets.
func (n *node) wantConnectRefused(version packet.Version, connect []byte, reason packet.Reason, says string) {
	n.t.Helper()
	c := n.dialMQTT(version)
	if _, err := c.Write(append(connect, make([]byte, 100<<10)...)); err != nil {
		n.t.Fatal(err)
	}
	connack := testkit.NextMQTT[*packet.Connack](c)
	if connack.Reason != reason || version == packet.V5 && !strings.Contains(connack.Properties.ReasonString, says) {
		n.t.Errorf("version %d got 0x%02X %q, want 0x%02X about %q", version, connack.Reason, connack.Properties.ReasonString, reason, says)
	}
	if _, err := c.TryNext(); err != io.EOF { //nolint:errorlint // a reset is what must not happen
		n.t.Errorf("after the refusal about %q: %v, want an orderly close", says, err)
	}
	c.Cut()
}

func TestMQTTConnectIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, withLimits(func(l *config.Limits) { l.UserConnections, l.Connections = 1, 2 }))
	revoked := tokenWith(t, jwt.MapClaims{"sub": "gone", "jti": "7"})
	n.OK(http.MethodPost, revocationsPath, obj{"token_id": "7"})
	expired := testkit.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "late", "exp": 1e9}).SignedString([]byte(testSecret)))
	refused := func(connect *packet.Connect, in311, in5 packet.Reason, says string) {
		t.Helper()
		n.wantConnectRefused(packet.V311, connect.Append(nil, packet.V311), in311, says)
		n.wantConnectRefused(packet.V5, connect.Append(nil, packet.V5), in5, says)
	}
	const badLogin = packet.BadUserNameOrPassword
	refused(loginWith(""), packet.NotAuthorized, packet.NotAuthorized, "as the password")
	refused(loginWith("secret"), badLogin, badLogin, "not a JWT")
	refused(loginWith(expired), badLogin, badLogin, "expired")
	refused(loginWith(revoked), badLogin, badLogin, "revoked")
	refused(loginWith(strings.Repeat("x", 60<<10)), badLogin, badLogin, "auth.token_bytes")

	changed := func(change func(*packet.Connect)) *packet.Connect {
		connect := loginWith(token(t, "reader", grant.Grant{Subscribe: subject.Set{"/a"}}, time.Hour))
		change(connect)
		return connect
	}
	refused(changed(func(c *packet.Connect) { c.ClientID = strings.Repeat("x", 1025) }), packet.ClientIdentifierNotValid, packet.ClientIdentifierNotValid, "1024")
	for _, version := range bothMQTTVersions {
		n.wantConnectRefused(version, changed(func(c *packet.Connect) { c.Will = &packet.Will{Topic: "a"} }).Append(nil, version), packet.NotAuthorized, "may not publish")
		n.awaitStats(map[string]float64{"connections": 0})
	}
	n.wantConnectRefused(packet.V311, changed(func(c *packet.Connect) { c.CleanStart = false }).Append(nil, packet.V311), packet.ClientIdentifierNotValid, "")
	method := changed(func(c *packet.Connect) { c.Properties.AuthenticationMethod = packet.Some("SCRAM-SHA-1") })
	n.wantConnectRefused(packet.V5, method.Append(nil, packet.V5), packet.BadAuthenticationMethod, "as the password")
	n.wantConnectRefused(packet.V5, changed(func(c *packet.Connect) { c.Properties.MaximumPacketSize = 8 }).Append(nil, packet.V5), packet.PacketTooLarge, "")
	n.wantConnectRefused(packet.V311, []byte("\x10\x0f\x00\x06MQIsdp\x03\x02\x00\x00\x00\x01a"), packet.UnsupportedProtocolVersion, "")
	n.wantConnectRefused(packet.V5, []byte("\x10\xff\xff\xff\x7f\x00\x04MQTT\x05"), packet.PacketTooLarge, "auth.token_bytes")

	n.awaitStats(map[string]float64{"connections": 0})
	n.connectMQTT(packet.V5, packet.Connect{})
	refused(loginWith(n.Token), packet.ServerUnavailable, packet.QuotaExceeded, "limits.user_connections")
	n.connectMQTT(packet.V5, *loginWith(n.user("bob").Token))
	refused(loginWith(n.user("carol").Token), packet.ServerUnavailable, packet.ServerBusy, "limits.connections")
	n.server.instance.Load().caughtUp.Store(false)
	refused(loginWith(n.Token), packet.ServerUnavailable, packet.ServerUnavailable, "out of touch")

	if log := n.log.String(); !strings.Contains(log, "not a JWT") || strings.Contains(log, expired) {
		t.Errorf("the log must name causes, and no token:\n%s", log)
	}
}

func TestMQTTConnectionWithoutAConnectIsClosedInSilence(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, withLimits(func(l *config.Limits) { l.HeaderTimeout = 200 * time.Millisecond }))
	for _, start := range []string{"", "\x10", "\x10\x40\x00\x04MQTT\x05\x02\x00\x00\x00", "\xc0\x00", "GET / HTTP/1.1\r\n\r\n", "\x10\x00", "\x10\x0c\x00\x04MQTT\x04\x03\x00\x00\x00\x00"} {
		c := n.dialMQTT(packet.V5)
		testkit.Must(io.WriteString(c, start))
		c.ExpectClosed()
	}
}

func TestMQTTConnackSaysWhatTheClientNeeds(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, func(c *config.Config) {
		c.Auth.Anonymous.Publish, c.Limits.UnauthenticatedConnections = []subject.Pattern{"/open"}, 1
	})
	n.dialMQTT(packet.V5) // a silent one takes nobody's place
	asking := packet.Properties{RequestResponseInformation: packet.Some[byte](1), SessionExpiry: packet.Some[uint32](1<<32 - 1)}
	got := n.connectMQTT(packet.V5, packet.Connect{Password: []byte(n.Token + "\r\n"), Properties: asking}).Connack.Properties
	if len(got.AssignedClientID) != 23 || got.ResponseInformation != "$inbox/root" || got.SessionExpiry.Value != 30*24*3600 ||
		got.ReceiveMaximum != 1024 || got.TopicAliasMaximum != 64 || got.MaximumPacketSize != 512<<10 {
		t.Errorf("got %+v", got)
	}
	got = n.connectMQTT(packet.V5, packet.Connect{ClientID: "a"}).Connack.Properties
	if got.AssignedClientID != "" || got.ResponseInformation != "" || got.SessionExpiry.Set {
		t.Errorf("a client that asked for nothing got %+v", got)
	}
	n.connectMQTT(packet.V311, *loginWith("")).Publish(packet.Publish{Topic: "open", QoS: 1})
}

func withMQTTOverTLS(t *testing.T) func(*config.Config) {
	dir := t.TempDir()
	files := config.TLS{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}
	issueCertificate(t, files)
	return func(c *config.Config) { c.TLS, c.MQTT.TLSListen = files, "127.0.0.1:0" }
}

func TestMQTTTakesPacketsInAnyPiecesOnEveryTransport(t *testing.T) {
	t.Parallel()
	plain, secure := startNode(t, withMQTT), startNode(t, withMQTTOverTLS(t))
	_, tlsPort := secure.server.MQTTAddrs()
	for _, url := range []string{
		plain.mqttURL(), "ws://" + plain.server.Addr().String() + "/mqtt?x=1", "mqtts://" + tlsPort.String(), "wss://" + secure.server.Addr().String() + "/mqtt",
	} {
		for _, piece := range []int{1, 1 << 20} {
			c := testkit.DialMQTT(t, url, packet.V5)
			out := loginWith(plain.Token).Append(nil, packet.V5)
			out = (&packet.Publish{Topic: "a", QoS: 1, ID: 1, Payload: make([]byte, min(piece*200, 300<<10))}).Append(out, packet.V5)
			out = (&packet.Publish{Topic: "a", QoS: 1, ID: 2}).Append(out, packet.V5)
			for rest := bytes.NewBuffer(out); rest.Len() > 0; {
				testkit.Must(c.Write(rest.Next(piece)))
			}
			testkit.NextMQTT[*packet.Connack](c)
			c.ExpectAck(packet.PUBACK, 1, packet.Success)
			c.ExpectAck(packet.PUBACK, 2, packet.Success)
			c.Ping()
			c.Send(loginWith(plain.Token))
			c.ExpectEnd(packet.ProtocolError)
		}
		c := testkit.DialMQTT(t, url, packet.V5)
		c.Send(loginWith("secret"))
		if reason := testkit.NextMQTT[*packet.Connack](c).Reason; reason != packet.BadUserNameOrPassword {
			t.Errorf("%s: a bad token got 0x%02X", url, reason)
		}
		c.ExpectClosed()
	}

	serial := func() string {
		c := testkit.DialMQTT(t, "mqtts://"+tlsPort.String(), packet.V311).Connect(*loginWith(secure.Token))
		defer c.Disconnect()
		return string(c.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Raw)
	}
	before := serial()
	issueCertificate(t, secure.config.TLS)
	testkit.Eventually(t, "the new certificate is served", func() bool { return serial() != before })
}

func TestMQTTConnectionEndsWithItsCause(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, func(c *config.Config) { c.Presence = true })
	for _, version := range bothMQTTVersions {
		for sent, reason := range map[string]packet.Reason{
			"\x00\x00": packet.MalformedPacket, "\x36\x00": packet.MalformedPacket, "\x30\xff\xff\xff\xff\x01": packet.MalformedPacket,
			"\xc0\x01\x00": packet.MalformedPacket, "\x30\xff\xff\xff\x7f": packet.PacketTooLarge, "\xd0\x00": packet.ProtocolError, "\xf0\x00": packet.ProtocolError,
			"\x30\x07\x00\x01a\x03\x23\x00\x41": packet.TopicAliasInvalid, "\x30\x06\x00\x00\x03\x23\x00\x01": packet.ProtocolError,
			"\xe0\x07\x00\x05\x11\x00\x00\x00\x01": packet.ProtocolError,
		} {
			if version == packet.V311 && reason == packet.TopicAliasInvalid {
				continue
			}
			c := n.connectMQTT(version, packet.Connect{CleanStart: true})
			testkit.Must(c.Write(append((&packet.Publish{Topic: "a", QoS: 1, ID: 9}).Append(nil, version), sent...)))
			c.ExpectAck(packet.PUBACK, 9, packet.Success)
			c.ExpectEnd(reason)
		}
	}

	c := n.connectMQTT(packet.V5, packet.Connect{ClientID: "van\x1b[2J\u202e", Password: []byte(n.user("alice").Token)})
	listed := n.Get("/v1/admin/connections?user=alice").Raw
	if !strings.Contains(listed, `"transport":"mqtt"`) || !strings.Contains(listed, `"client_id":"van\\x1b[2J\\u202e"`) {
		t.Errorf("the list is %s", listed)
	}
	testkit.Eventually(t, "she is present", func() bool { return len(n.Snapshots("/$presence/alice")) == 1 })
	n.awaitStats(map[string]float64{"mqtt_connections": 1, "mqtt_sessions": 1, "mqtt_errors_total": 19})
	n.OK(http.MethodDelete, "/v1/admin/connections/"+n.connections("user=alice")[0].Connection, nil)
	c.ExpectEnd(packet.AdministrativeAction)

	c = n.connectMQTT(packet.V5, *loginWith(n.user("bob").Token))
	n.OK(http.MethodPost, revocationsPath, obj{"user": "bob"})
	if text := c.ExpectEnd(packet.NotAuthorized); !strings.Contains(text, "revoked") {
		t.Errorf("a revoked client was told %q", text)
	}
	n.awaitStats(map[string]float64{"connections": 0, "mqtt_connections": 0})
}

func TestMQTTConnectionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	c := n.dialMQTT(packet.V5)
	c.Send(loginWith(token(t, "brief", grant.Grant{}, 2*time.Second)))
	if testkit.NextMQTT[*packet.Connack](c).Reason.Failed() {
		t.Skip("the machine stalled until the token's end")
	}
	if text := c.ExpectEnd(packet.NotAuthorized); !strings.Contains(text, "expired") {
		t.Errorf("it was told %q", text)
	}
}

func TestMQTTKeepAliveRunsOnlyWhileTheServerListens(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withMQTT)
	endless, held := n.connectMQTT(packet.V5, packet.Connect{}), n.connectMQTT(packet.V311, packet.Connect{CleanStart: true, KeepAlive: 1})
	began := time.Now()
	silent := n.connectMQTT(packet.V5, packet.Connect{KeepAlive: 1})
	const count = 5000 // more than may be unanswered
	var publishes []packet.Packet
	for id := range uint16(count) {
		publishes = append(publishes, &packet.Publish{Topic: "a", QoS: 1, ID: id + 1})
	}
	release := gate.hold(t, func() { held.Send(publishes...) })
	silent.ExpectEnd(packet.KeepAliveTimeout)
	if took := time.Since(began); took < 1500*time.Millisecond {
		t.Errorf("a keep-alive of one second ran out after %v", took)
	}
	time.Sleep(200 * time.Millisecond) // for that of the held one, if it did run
	release()
	for id := range uint16(count) {
		held.ExpectAck(packet.PUBACK, id+1, packet.Success)
	}
	endless.Ping()
}

func TestMQTTClientThatIsStuckOrDripsAPacketIsCut(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, func(c *config.Config) { c.Heartbeat, c.Limits.BodyTimeout = 100*time.Millisecond, 200*time.Millisecond })
	idle, dripping, deaf := n.connectMQTT(packet.V5, packet.Connect{}), n.connectMQTT(packet.V5, packet.Connect{}), n.connectMQTT(packet.V5, packet.Connect{})
	testkit.Must(dripping.Write(append([]byte("\x30\xff\xff\x01"), make([]byte, 20<<10)...)))
	dripping.ExpectClosed()
	_ = deaf.Conn.(*net.TCPConn).SetWriteBuffer(4 << 10)
	refused := []packet.Packet{}
	for range 100 {
		refused = append(refused, &packet.Publish{Topic: strings.Repeat("a/", 40), QoS: 1, ID: 1})
	}
	for deaf.TrySend(refused...) == nil {
		continue
	}
	n.awaitStats(map[string]float64{"connections": 1, "outbound_bytes": 0})
	idle.Ping()
}

func TestMQTTStopFinishesAcceptedPublishes(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withMQTT)
	idle, publisher := n.connectMQTT(packet.V5, packet.Connect{}), n.connectMQTT(packet.V5, packet.Connect{})
	silent := n.dialMQTT(packet.V5)
	release := gate.hold(t, func() { publisher.Send(&packet.Publish{Topic: "a", QoS: 1, ID: 1, Payload: []byte("1")}) })
	publisher.Ping()

	var stopping sync.WaitGroup
	stopping.Go(n.stop)
	idle.ExpectEnd(packet.ServerShuttingDown)
	n.wantConnectRefused(packet.V5, loginWith(n.Token).Append(nil, packet.V5), packet.ServerUnavailable, "stopping")
	publisher.Send(&packet.Publish{Topic: "a", QoS: 1, ID: 2, Payload: []byte("2")})
	publisher.Ping() // which passes the publish that waits for its turn to be answered
	release()
	publisher.ExpectAck(packet.PUBACK, 1, packet.Success)
	publisher.ExpectEnd(packet.ServerShuttingDown)
	stopping.Wait()
	silent.ExpectClosed()

	n.start()
	wantValues(t, n.History("/a"), "/a 1")
}

func TestMQTTKeepAliveCanBeLimited(t *testing.T) {
	n, _ := startMQTTInMemory(t, func(c *config.Config) { c.MQTT.MaxKeepAlive = 2 * time.Second })
	var endless *testkit.MQTT
	for _, asked := range []uint16{2, 120, 0} {
		endless = n.connectMQTT(packet.V5, packet.Connect{KeepAlive: asked})
		if told := endless.Connack.Properties.ServerKeepAlive; told.Set != (asked != 2) || told.Set && told.Value != 2 {
			t.Errorf("a client that asked for %d s was told %+v", asked, told)
		}
	}
	endless.ExpectEnd(packet.KeepAliveTimeout)
}
