package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestReloadRefusesWhatLooksHalfWritten(t *testing.T) {
	const secret = "auth: {secret: a secret for this test which is long enough}"
	read := func(text string) Loaded {
		loaded, err := load(ampleMemory, writeFile(t, text), []string{"TIDEGATE_PPROF=true"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	for _, c := range []struct{ running, wanted, says string }{
		{"log_level: info", "", "gives no setting"},
		{"log_level: info", " \n\n", "gives no setting"},
		{"log_level: info", "\uFEFF", "gives no setting"},
		{"log_level: info", "# settings\n---\n", "gives no setting"},
		{"log_level: info", "history:\n  max_age:", "gives no setting"},
		{"# none yet", "", ""},
		{secret, "log_level: info", "none of auth.secret"},
		{secret, "auth: {public_key_file: key.pem}", ""},
		{"history: {max_bytes: 500MiB}", "history: {max_bytes: 500}", "history.max_bytes would fall from 500MiB to 500"},
		{"history: {max_bytes: 500MiB}", "history: {max_bytes: 5MiB}", ""},
		{"history: {max_age: 365d}", "log_level: info", "history.max_age would fall from 365d to"},
		{"subjects: [{match: /a, max_messages: 101}]", "subjects: [{match: /b}, {match: /a, max_messages: 1}]", `max_messages of the rule "/a"`},
		{"subjects: [{match: /a, max_messages: 1000}]", "subjects: [{match: /b, max_messages: 1}]", ""},
		{"budgets: [{match: /a, max_bytes: 2000MiB}]", "budgets: [{match: /a, max_bytes: 2000}]", `max_bytes of the budget "/a"`},
		{"budgets: [{match: /a, max_age: 365d}]", "log_level: info", `max_age of the budget "/a"`},
		{"budgets: [{match: /a, max_age: 365d}]", "budgets: [{match: /*, max_age: 365d}]", ""},
	} {
		err := read(c.running).CheckWhole(read(c.wanted))
		if (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
