package bridge

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestPathEscapesOnlyWhatItMust(t *testing.T) {
	for want, parts := range map[string][]string{
		"/stocks/NYSE/IBM":      {"stocks", "NYSE", "IBM"},
		"/é #?@|/$a/.../\uFFFD": {"é #?@|", "$a", "...", "\uFFFD"},
		"/%24SYS/%/%2E/%2E%2E":  {"$SYS", "", ".", ".."},
		"/%25/a%2Fb/%2A/%0A%FF": {"%", "a/b", "*", "\n\xff"},
	} {
		if got := Path(parts...); got != want {
			t.Errorf("%q became %q, want %q", parts, got, want)
		}
	}
}

func TestAnyNameBecomesASubjectAndComesBack(t *testing.T) {
	pieces := []string{"a", "%", "25", "2F", ".", "/", "*", "$", " ", "\x00", "\x7f", "\u0085", "\xc3", "\xa9", "\xff", "é", "+", "#"}
	for _, seed := range testkit.Seeds(3) {
		rng := rand.New(rand.NewPCG(seed, 0))
		for range 2000 {
			parts := make([]string, 1+rng.IntN(4))
			for i := range parts {
				for range rng.IntN(4) {
					parts[i] += pieces[rng.IntN(len(pieces))]
				}
			}
			b := config.Bridge{Prefix: strings.Repeat("/p", rng.IntN(3))}
			name, err := subject.Parse(b.Prefix + Path(parts...))
			if err != nil || name.Reserved() || !slices.Equal(Parts(b, name), parts) {
				t.Fatalf("SEED=%d: %q became %q: %v", seed, parts, name, err)
			}
		}
	}
}

func TestPayloadArrivesAsJSONTextOrBytesAndLeavesAsItCame(t *testing.T) {
	for _, c := range []struct{ payload, arrives, contentType string }{
		{`{"n":12345678901234567890}`, `"data":{"n":12345678901234567890}}`, "application/json"},
		{`21.50`, `"data":21.50}`, "application/json"},
		{"ON é\n", `"data":"ON é\n"}`, "text/plain; charset=utf-8"},
		{`{"cut":`, `"data":"{\"cut\":"}`, "text/plain; charset=utf-8"},
		{"", `"data":""}`, "text/plain; charset=utf-8"},
		{"\x00\x01", `"data_base64":"AAE="}`, "application/octet-stream"},
		{"\xff", `"data_base64":"/w=="}`, "application/octet-stream"},
	} {
		m := message.Message{Subject: "/a", Seq: 1, ReplyTo: `/"data":`}
		data, kind := wire.DataOf([]byte(c.payload))
		m.Data, m.Binary = data, kind == wire.BytesPayload
		d := &push.Delivery{Encoded: push.Encode(&m, message.Cursor{})}
		object, _ := d.MarshalJSON()
		if back, contentType := d.Payload(), d.ContentType(); !strings.HasSuffix(string(object), c.arrives) || back == nil || string(back) != c.payload || contentType != c.contentType {
			t.Errorf("%q arrived as %s, and left as %q of the type %s", c.payload, object, back, contentType)
		}
	}
}
