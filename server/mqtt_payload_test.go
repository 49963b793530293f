package server

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func TestMQTTPayloadsPassUnchangedByEveryPath(t *testing.T) {
	n, device := startMQTTInMemory(t, func(c *config.Config) { c.Limits.JSONDepth, c.Limits.MessageBytes = 2, 32*config.KiB })
	properties := packet.Properties{
		ContentType: packet.Some("a/b"), CorrelationData: []byte{0},
		User: []packet.UserProperty{{Name: "b", Value: strings.Repeat("x", 9000)}, {Name: "a", Value: "1"}, {Name: "a", Value: "2"}},
	}
	cases := []struct{ topic, payload, shows string }{
		{"p/1", "{\n  \"t\": 21.50\n}\n", `"data":{"t":21.50}`},
		{"p/2", "[[[ 1 ]]]", `"data":"[[[ 1 ]]]"`},
		{"p/3", strings.Repeat(`"`, 15_000), `"data_base64":"IiIi`},
		{"p/4", "[" + strings.Repeat("1, ", 5000) + "1" + strings.Repeat(" \t", 500) + "]", `"data":[1,1,`},
		{"p/5", "", `"data":""`},
	}
	wantAll := func(path string, c mqttReader, count int) {
		t.Helper()
		for _, want := range cases[:count] {
			p := c.nextPublish()
			if p.Topic != want.topic || string(p.Payload) != want.payload || !reflect.DeepEqual(p.Properties, properties) {
				t.Fatalf("%s: got %s with %.40q, want %s with %.40q and all its properties", path, p.Topic, p.Payload, want.topic, want.payload)
			}
		}
	}
	away := n.mqttReader(lastingSession("", 0))
	away.subscribe(0, filterAt(1, "p/+"))
	away.Disconnect()

	live := n.listenTo(n.Token, "p/+")
	for _, c := range cases {
		device.Publish(packet.Publish{Topic: c.topic, Payload: []byte(c.payload), QoS: 1, Retain: c.payload != "", Properties: properties})
		shown := n.Get("/v1/snapshot/" + c.topic)
		if !strings.Contains(shown.Raw, `"headers":{"content-type":"a/b","correlation-data-base64":"AA==","a":"2"},`+c.shows) {
			t.Errorf("%s shows as %s", c.topic, shown)
		}
	}
	wantAll("live", live, 5)
	wantValues(t, n.Get("/v1/snapshot/p/*?where="+url.QueryEscape(`{"t":{"$gt":21}}`)).Messages, `/p/1 {"t":21.50}`)

	live.Disconnect()
	device.Disconnect()
	n.restart()
	wantAll("queued", n.mqttReader(lastingSession("", 0)), 5)
	wantAll("retained", n.listenTo(n.Token, "p/+"), 4)
}

func TestMQTTAndOtherClientsAnswerEachOther(t *testing.T) {
	n, _ := startMQTTInMemory(t, withRules(config.Rule{Match: "/**", Sender: new(true)}))
	device := n.listenTo(token(t, "lamp", grant.Grant{Subscribe: subject.Set{"/lamp"}, Publish: subject.Set{"/help"}}, time.Hour), "lamp")
	ann := n.As(token(t, "ann", grant.Grant{Subscribe: subject.Set{"/help"}, Publish: subject.Set{"/lamp"}}, time.Hour))
	socket := ann.Dial()
	socket.Subscribe("/$inbox/ann/1", nil)

	ann.OK(http.MethodPost, "/v1/publish/lamp?reply_to=/$inbox/ann/1", "ON", "Content-Type", "text/plain")
	request := device.nextPublish()
	if string(request.Payload) != "ON" || !reflect.DeepEqual(request.Properties.User, []packet.UserProperty{{Name: "tidegate-from", Value: "ann"}}) {
		t.Errorf("the device got %+v", request)
	}
	device.Publish(packet.Publish{Topic: request.Properties.ResponseTopic, Payload: []byte("done"), QoS: 1})
	if answer := socket.Next(); string(answer.Data) != `"done"` {
		t.Errorf("the answer is %s", answer)
	}

	device.subscribe(0, filterAt(0, "$inbox/lamp/#"))
	device.Publish(packet.Publish{Topic: "help", QoS: 1, Properties: packet.Properties{ResponseTopic: "$inbox/lamp/1", CorrelationData: []byte{0xff}}})
	asked := ann.Get("/v1/snapshot/help")
	if !strings.Contains(asked.Raw, `"reply_to":"/$inbox/lamp/1","from":"lamp"`) {
		t.Fatalf("the request is %s", asked)
	}
	ann.Batch(obj{"subject": "/$inbox/lamp/1", "data": 42, "headers": asked.Messages[0].Headers})
	if answer := device.nextPublish(); string(answer.Payload) != "42" || string(answer.Properties.CorrelationData) != "\xff" {
		t.Errorf("the answer is %+v", answer)
	}
}
