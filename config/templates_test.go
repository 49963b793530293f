package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestTemplateTakesEverySettingOfAConsumer(t *testing.T) {
	keys := keysOf(reflect.TypeFor[Template]())
	for _, settings := range []reflect.Type{reflect.TypeFor[consume.Settings](), reflect.TypeFor[consume.Sink]()} {
		for field := range settings.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); keys[name] == nil && name != "" && name != "template" && name != "hold" {
				t.Errorf("it lacks %s", name)
			}
		}
	}
	c := mustLoad(t, `consumer_templates: [{name: "d-{sub}", subject: "a/van-{sub}/**", max_age: 1d, max_bytes: 1KiB, ordered: false,
  backoff: {initial_ms: 0}, webhook: {url: "https://a.example", secret: hush}}]`)
	want := testkit.Must(wire.ParseSettings("d-7", []byte(`{"template":"d-{sub}","subjects":["/a/van-7/**"],"max_age":"1d","max_bytes":1024,
		"ordered":false,"backoff":{"initial_ms":0},"webhook":{"url":"https://a.example","secret":"hush"}}`)))
	if printed := testkit.Must(c.YAML()); strings.Contains(string(printed), "hush") {
		t.Errorf("the secret is printed in %s", printed)
	}
	if got := testkit.Must(c.Templates[0].Expand("7")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadTemplateIsRefusedWithItsCause(t *testing.T) {
	for text, says := range map[string]string{
		`{name: "d-{sub}", subject: /a}`:                                                              "max_age: it is missing",
		`{name: d, subject: /a, max_age: 1d}`:                                                         "{sub} once",
		`{name: "d/{sub}", subject: /a, max_age: 1d}`:                                                 "cannot name a consumer",
		`{name: "d-{sub}", max_age: 1d}`:                                                              "names no pattern",
		`{name: "d-{sub}", subject: "/a/{user}", max_age: 1d}`:                                        "{sub}",
		`{name: "d-{sub}", subject: /a, max_age: 1d, when_full: refuse}`:                              "absent device",
		`{name: "d-{sub}", subject: /a, max_age: 1d, max_attempts: 0}`:                                "from 1",
		`{name: "d-{sub}", subject: /a, max_age: 1d, max_attempts: many}`:                             `max_attempts: "many" is not a whole number`,
		`{name: "d-{sub}", subject: /a, max_age: 1d, ack_timeout_ms: 30s}`:                            `consumer_templates[0].ack_timeout_ms: "30s"`,
		`{name: "d-{sub}", subject: /a, max_age: 1d, backoff: {max_ms: 1m}}`:                          `backoff.max_ms: "1m"`,
		`{name: "d-{sub}", subject: /a, max_age: 1d, backoff: {max: 1}}`:                              `"max_ms"`,
		`{name: "d-{sub}", subject: /a, max_age: 1d}, {name: "d-eu-{sub}", subject: /b, max_age: 1d}`: "same name",
	} {
		if _, err := load(ampleMemory, writeFile(t, "consumer_templates: ["+text+"]"), nil, nil); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s got %v, want %q", text, err, says)
		}
	}
}
