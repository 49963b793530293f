package config

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestManualListsEveryKeyWithItsDefault(t *testing.T) {
	page := readPage(t, "configuration.md")
	for key, value := range settingsOf("", reflect.ValueOf(Default())) {
		shown := "none"
		if value.Kind() == reflect.Int || value.Kind() == reflect.Bool || !value.IsZero() {
			shown = "`" + format(value.Interface()) + "`"
		}
		if row := "\n| `" + key + "` | " + shown + " |"; !strings.Contains(page, row) {
			t.Errorf("no row starts with %s", row)
		}
	}
	for key := range keysOf(reflect.TypeFor[Rule]()) {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s is not mentioned", key)
		}
	}
	for key := range keysOf(reflect.TypeFor[Budget]()) {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s is not mentioned", key)
		}
	}
}

func TestBridgesPageListsEveryKey(t *testing.T) {
	page := readPage(t, "bridges.md")
	for key := range keysOf(reflect.TypeFor[Bridge]()) {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s is not mentioned", key)
		}
	}
}

func settingsOf(prefix string, section reflect.Value) map[string]reflect.Value {
	all := map[string]reflect.Value{}
	for field, value := range section.Fields() {
		if key := prefix + field.Tag.Get("config"); value.Kind() == reflect.Struct {
			maps.Copy(all, settingsOf(key+".", value))
		} else {
			all[key] = value
		}
	}
	return all
}

func TestManualExamplesLoad(t *testing.T) {
	for _, name := range []string{"configuration.md", "tokens.md", "bridges.md", "fleet.md", "sharing.md"} {
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readPage(t, name), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		for _, example := range examples {
			mustLoad(t, example[1])
		}
	}
}
