//go:build unix

package processtest

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// startNginx puts the manual's configuration in front of a node, and returns the node's new address.
func startNginx(c *cluster, n *node) (nginx *rig.Broker, address string) {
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
	settings := strings.NewReplacer("listen 80;", "listen "+nginx.Addr+";", "http://127.0.0.1:8080", n.API.URL).Replace(string(shown))
	settings += "client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;"
	must(t, os.WriteFile(nginx.ConfigFile(), fmt.Appendf(nil, "daemon off; master_process off; pid pid; events {} http { access_log off; %s }", settings), 0o600))
	must(t, os.Mkdir(filepath.Join(nginx.Dir, "temp"), 0o777))
	nginx.Command = []string{program, "-p", nginx.Dir, "-e", "stderr", "-c", nginx.ConfigFile()}
	must(t, nginx.Start())
	must(t, nginx.AwaitReady(patiently(t)))
	return nginx, "http://" + nginx.Addr + "/tools/push"
}

func TestEverythingWorksBehindTheManualsNginx(t *testing.T) {
	c := newRig(t, nil)
	n := c.add(rig.Settings{"trusted_proxies": []string{"127.0.0.1"}, "log_level": "debug"})
	start(n)
	nginx, address := startNginx(c, n)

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
