//go:build unix

package processtest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/coder/websocket"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// startNginx puts the manual's configuration in front of a node, and returns the node's new addresses.
// The defaults are directives that stand in for nginx's own.
func startNginx(c *cluster, n *node, defaults string) (nginx *rig.Broker, address, grpcAddress string) {
	t := c.t
	program, err := exec.LookPath("nginx")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nginx")
	}
	need(t, "nginx", err)
	nginx, err = c.rig.AddBroker("nginx")
	must(t, err)
	page, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "guides", "deploy.md"))
	must(t, err)

	shown := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(page)[1]
	grpcAddress, err = rig.FreeAddr()
	must(t, err)
	settings := strings.NewReplacer(
		"listen 80;", "listen "+nginx.Addr+";", "listen 50051 ", "listen "+grpcAddress+" ", "127.0.0.1:8080", strings.TrimPrefix(n.API.URL, "http://"),
	).Replace(string(shown))
	settings += defaults
	settings += "client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;"
	must(t, os.WriteFile(nginx.ConfigFile(), fmt.Appendf(nil, "daemon off; master_process off; pid pid; events {} http { access_log off; %s }", settings), 0o600))
	must(t, os.Mkdir(filepath.Join(nginx.Dir, "temp"), 0o777))
	nginx.Command = []string{program, "-p", nginx.Dir, "-e", "stderr", "-c", nginx.ConfigFile()}
	must(t, nginx.Start())
	must(t, nginx.AwaitReady(patiently(t)))
	return nginx, "http://" + nginx.Addr + "/tools/push", "http://" + grpcAddress
}

func TestEverythingWorksBehindTheManualsNginx(t *testing.T) {
	c := newRig(t, nil)
	n := c.add(rig.Settings{"trusted_proxies": []string{"127.0.0.1"}, "log_level": "debug"})
	start(n)
	nginx, address, _ := startNginx(c, n, "")

	grants := []string{"/**"}
	for len(grants) < 125 {
		grants = append(grants, fmt.Sprint("/", strings.Repeat("x", 95), len(grants)))
	}
	api := testkit.API{T: t, URL: address, Token: token(t, "alice", obj{"subscribe": grants, "publish": grants[:1]})}
	browser := http.Header{"Cookie": {"other=" + strings.Repeat("c", 12<<10)}, "Origin": {"http://" + nginx.Addr}}
	if len(api.Token) < 16<<10 {
		t.Fatalf("the token has only %d bytes", len(api.Token))
	}

	conn, _, err := websocket.Dial(patiently(t), address+"/v1/ws", &websocket.DialOptions{HTTPHeader: browser}) //nolint:bodyclose // the library closes it
	must(t, err)
	socket := testkit.Wrap(t, conn)
	defer socket.Cut()
	socket.Send(obj{"op": "connect", "token": api.Token})
	socket.Subscribe("/**", nil)

	streaming, stopStreaming := context.WithCancel(patiently(t))
	request, err := http.NewRequestWithContext(streaming, http.MethodGet, address+"/v1/sse/**?token="+api.Token, nil)
	must(t, err)
	request.Header = browser
	stream, err := http.DefaultClient.Do(request)
	must(t, err)
	defer stream.Body.Close()

	const odd = "/a b/50%25/é?#"
	api.OK(http.MethodPost, "/v1/publish/"+url.PathEscape(odd)+"?qos=standard", 1, "Cookie", browser.Get("Cookie"), "Origin", browser.Get("Origin"))
	if f := socket.Next(); f.Subject != odd || f.QoS != "standard" {
		t.Errorf("the socket got %s", f)
	}
	for events := bufio.NewScanner(stream.Body); !strings.Contains(events.Text(), odd); { // buffering would hold it back
		if !events.Scan() {
			t.Fatalf("the stream, with status %d, ended: %v", stream.StatusCode, events.Err())
		}
	}
	stopStreaming()

	large := obj{"subject": "/large", "data": strings.Repeat("x", 500<<10)}
	api.Batch(large, large, large, large)
	for _, file := range regexp.MustCompile(`(?:src|href)="([^"#]+)"`).FindAllStringSubmatch(api.Get("/").Raw+`src="sdk/tidegate.js"`, -1) {
		api.Get("/" + file[1])
	}

	var log []byte
	eventually(t, "nginx has logged the stream", func() bool {
		log, _ = os.ReadFile(filepath.Join(nginx.Dir, "access.log"))
		return strings.Contains(string(log), "/v1/sse/")
	})
	if all := string(log) + nginx.Log() + n.Log(); strings.Contains(all, api.Token[40:80]) {
		t.Errorf("a log has the token:\n%.2000s", all)
	}
}

func TestGRPCWorksBehindTheManualsNginx(t *testing.T) {
	const caller, minute = "127.0.0.2", 300 * time.Millisecond // nginx's timeouts are a minute by default
	probe, err := new(net.ListenConfig).Listen(t.Context(), "tcp", caller+":0")
	need(t, "a second loopback address", err)
	must(t, probe.Close())
	c := newRig(t, nil)
	n := c.add(rig.Settings{"trusted_proxies": []string{"127.0.0.1"}})
	start(n)
	n.Define("c", "/jobs", nil)
	_, _, address := startNginx(c, n, fmt.Sprintf("client_body_timeout %s; grpc_read_timeout %[1]s;", minute))

	grants := []string{"/jobs", "/large"}
	for len(grants) < 125 { // for a token of 16 KiB
		grants = append(grants, fmt.Sprint("/", strings.Repeat("x", 95), len(grants)))
	}
	h2c := testkit.API{Token: token(t, "alice", obj{"subscribe": grants, "publish": grants[:2], "consume": []string{"c"}})}.H2C()
	h2c.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(caller)}}).DialContext
	t.Cleanup(h2c.CloseIdleConnections)
	client, ctx := pb.NewTidegateClient(h2c, address, connect.WithGRPC()), patiently(t)
	batch := func(subject, json string, size int) *pb.PublishRequest {
		return &pb.PublishRequest{Messages: slices.Repeat([]*pb.Draft{{Subject: subject, Data: &pb.Draft_Json{Json: json}}}, size)}
	}

	large := batch("/large", strconv.Quote(strings.Repeat("x", 500<<10)), 4)
	testkit.Must(client.Publish(ctx, large))
	publisher := testkit.Must(client.PublishStream(ctx))
	for range 3 { // more in all than any one request may have
		must(t, publisher.Send(large))
		testkit.Must(publisher.Receive())
	}
	worker := testkit.Must(client.Consume(ctx))
	must(t, worker.Send(&pb.ConsumeRequest{Request: &pb.ConsumeRequest_Start{Start: &pb.Start{Consumer: "c"}}}))
	testkit.Must(worker.Receive())
	events := testkit.Must(client.Subscribe(ctx, &pb.SubscribeRequest{Subjects: []string{"/jobs"}}))
	await := func(what string, found func(*pb.Event) bool) {
		for events.Receive() {
			if found(events.Msg()) {
				return
			}
		}
		t.Fatalf("the subscription ended before %s: %v", what, events.Err())
	}
	await("synced", func(e *pb.Event) bool { return e.GetSynced() != nil })
	if listed := n.Get("/v1/admin/connections?user=alice").Raw; strings.Count(listed, `"`+caller) != 3 {
		t.Errorf("want three streams from %s: %s", caller, listed)
	}

	time.Sleep(3 * minute) // all three are silent both ways
	must(t, publisher.Send(batch("/jobs", "1", 1)))
	testkit.Must(publisher.Receive())
	await("the message", func(e *pb.Event) bool { return e.GetMessage() != nil })
	ack := &pb.Ack{Receipt: testkit.Must(worker.Receive()).GetDelivery().GetReceipt()}
	must(t, worker.Send(&pb.ConsumeRequest{Ref: 1, Request: &pb.ConsumeRequest_Ack{Ack: ack}}))
	must(t, worker.CloseRequest())
	if answer := testkit.Must(worker.Receive()); answer.GetSettled() == nil {
		t.Errorf("the ack got %v", answer)
	}

	must(t, publisher.Send(batch("/other", "1", 1)))
	if _, err := publisher.Receive(); testkit.StatusOf(err).Info.GetReason() != "forbidden" {
		t.Errorf("a refused stream ends with %v", err)
	}
	stranger := testkit.API{T: t, URL: address}.GRPC()
	if _, err := stranger.Publish(ctx, batch("/jobs", "1", 1)); testkit.StatusOf(err).Info.GetReason() != "unauthorized" {
		t.Errorf("a call without a token ends with %v", err)
	}
}
