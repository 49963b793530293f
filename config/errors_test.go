package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func wantError(t *testing.T, input string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%q\n got: %v\nwant: %s", input, err, words)
	}
}

func TestBadFileIsRefusedWithKeyAndRemedy(t *testing.T) {
	for _, c := range []struct{ text, words string }{
		{"lisen: :80", `tidegate.yaml": unknown key "lisen"; did you mean "listen"?`},
		{"lisen:", `unknown key "lisen"`},
		{"histroy: {max_age: 1h}", `did you mean "history"?`},
		{"history: {maxAge: 1h}", `did you mean "history.max_age"?`},
		{"max_age: 1h", `did you mean "cluster.max_age" or "history.max_age"?`},
		{"auth: {anonymous: {subscibe: []}}", `did you mean "auth.anonymous.subscribe"?`},
		{"cluster: {nats_url: []}", `did you mean "cluster.nats_urls"?`},
		{"history.max_age: 1h", "history.max_age is written with a dot"},
		{"subjects: [{match: /a}, {match: /b, max_mesages: 1}]", `subjects[1]: unknown key "max_mesages"; did you mean "max_messages"?`},

		{"auth: {jwks_url: 'https://id.example.com'}", "set auth.issuer and auth.audience"},
		{"auth: {jwks_url: 'http://id.example.com', issuer: a, audience: b}", "use https"},
		{"auth: {grants: [{scope: a}]}", "auth.grants[0]: it allows nothing"},
		{"auth: {grants: [{scope: , subscribe: [/a]}]}", "auth.grants[0]: its scope is empty"},
		{"auth: {grants: [{user: '', subscribe: [/a]}]}", "its user is empty"},
		{"auth: {grants: [{admin: true}]}", "every user an admin"},
		{"auth: {grants: [{metrics: true}]}", "metrics to every user"},
		{"auth: {grants: [{subscribe: ['/a/{user}']}]}", "unknown placeholder"},
		{"auth: {grants: [{roles: a, admin: true}]}", `did you mean "role"`},
		{"trusted_proxies: [proxy.example.com]", "trusted_proxies[0]"},
		{"tls: {cert_file: a.pem}", "tls.key_file"},
		{"limits: {inbound_bytes: 1MiB}", "twice limits.batch_bytes"},
		{"limits: {json_depth: 1001}", "limits.json_depth"},
		{"cluster: {nats_urls: ['nats://n.example.com']}", "cluster.nats_urls: the nodes of a cluster must share a key"},
		{"cluster: {nats_urls: ['http://n.example.com']}", "cluster.nats_urls[0]"},
		{"cluster: {nats_monitor_urls: ['n.example.com:8222']}", "cluster.nats_monitor_urls[0]"},
		{"cluster: {replicas: 2}", "cluster.replicas"},
		{"cluster: {name: a.b}", "cluster.name"},
		{"cluster: {nats_cert_file: a.pem}", "cluster.nats_key_file"},
		{"bridges: [{name: a, type: mqtt, servers: [a:1], topics: [a]}]", `bridges[0]: unknown key "topics"`},
		{"bridges: [{name: a, type: nats, servers: [a:1]}]", "bridges[0].type"},
		{"bridges: [{name: a/b, type: mqtt, servers: [a:1]}]", "bridges[0].name"},
		{"bridges: [{name: a, type: mqtt, servers: [a:1]}, {name: a, type: amqp, servers: [a:1]}]", "bridges[1].name"},
		{"bridges: [{name: a, type: amqp, servers: ['amqp://u:p@a:1']}]", "bridges[0].servers[0]"},
		{"bridges: [{name: a, type: amqp, servers: [a:1], sasl: plain}]", "bridges[0].sasl"},
		{"bridges: [{name: a, type: amqp, servers: [a:1], prefix: /$inbox}]", "bridges[0].prefix"},
		{"budgets: [{max_age: 1h}]", "budgets[0].match: it is missing"},
		{"budgets: [{match: '/t/{customer}/**'}]", "one whole segment {tenant}"},
		{"budgets: [{match: '/t/x{tenant}/**'}]", "one whole segment {tenant}"},
		{"budgets: [{match: '/{tenant}/{tenant}'}]", "one whole segment {tenant}"},
		{"budgets: [{match: '/t/{tenant}/**'}, {match: /t/acme/**}]", "put the narrower one first"},
		{"budgets: [{match: /a, max_bytes: 0}]", "budgets[0].max_bytes"},
		{"budgets: [/a]", "it is not a budget"},
		{"{budgets: [{match: /a/**, max_age: 2d}], subjects: [{match: /a/b, max_age: 3d}]}", "longer than its budget's max_age, 2d"},
		{"{budgets: [{match: /a/**, max_age: 9d}], subjects: [{match: /b, max_age: 3d}]}", "longer than history.max_age"},
		{"subjects: [{match: /a, priority: urgent}]", `subjects[0].priority: "urgent" is not a priority`},

		{"- listen", "the top level must hold"},
		{"1: 2", `unknown key "1"`},
		{"auth: true", "auth must hold"},
		{"listen: [a]", "listen: it must be a single value"},
		{"listen: {port: 80}", "listen: it must be a single value"},
		{"allowed_origins: a.example", "allowed_origins: it must be a list"},
		{"subjects: {match: /a}", "subjects: it must be a list"},
		{"subjects: [/a]", "subjects[0]: it is not a rule"},
		{"listen: a:1\nlisten: b:2", `line 2: mapping key "listen" already defined`},
		{"auth:\n\tissuer: a", "line 2"},
		{"allowed_origins: [*]", "quote"},
		{"listen: a:1\n---\nlisten: b:2", "first YAML document"},
		{"subjects: &loop [*loop]", "not valid YAML"},
		{"data_dir: caf\xe9", "not valid UTF-8"},

		{"heartbeat: 25", "heartbeat: 25 has no unit; add one of ms, s, m, h and d, as in 25s"},
		{"history: {max_bytes: lots}", `history.max_bytes: "lots" is not a size`},
		{"delivery: reliable", `delivery: "reliable" is neither "guaranteed" nor "standard"`},
		{"log_level: loud", `log_level: "loud" is not a level`},
		{"limits: {subscriptions: 1.5}", `limits.subscriptions: "1.5" is not a whole number`},
		{"auth: {anonymous: {publish: [/a, /b*]}}", `auth.anonymous.publish[1]: pattern "/b*" is invalid`},
		{"subjects: [{match: /a, max_messages: 0}]", `subjects[0].max_messages: "0"`},
		{"subjects: [{match: /a, max_messages: -1}]", `subjects[0].max_messages: "-1"`},
		{"subjects: [{match: /a, max_age: 0s}]", `subjects[0].max_age: "0s"`},
		{"subjects: [{match: /a, retained: maybe}]", `subjects[0].retained: "maybe" is neither true nor false`},

		{"listen: 8080", `listen: "8080" is not a host and a port`},
		{"listen: localhost:80800", "not a host and a port"},
		{"listen: http://localhost:8080", "not a host and a port"},
		{"data_dir: ''", "data_dir: it is empty"},
		{"heartbeat: 9ms", "heartbeat: 9ms is too small; give 10ms or more"},
		{"allowed_origins: [a.example, a.example/app]", `allowed_origins[1]: "a.example/app"`},
		{"auth: {secret: " + strings.Repeat("x", 31) + "}", "auth.secret: it is 31 bytes long; use 32 or more"},
		{"auth: {anonymous: {subscribe: [~]}}", "auth.anonymous.subscribe[0]: it is missing"},
		{"subjects: [{max_messages: 1}]", "subjects[0].match: it is missing"},
		{"subjects: [~]", "subjects[0].match: it is missing"},
		{"subjects: [{match: /a, max_age: 7d}]", "subjects[0].max_age: 7d is longer than history.max_age, 24h"},
		{"limits: {message_bytes: 1023}", "limits.message_bytes: 1023 is too small; give 1KiB or more"},
		{"limits: {message_bytes: 5MiB}", "5MiB is more than limits.batch_bytes, 4MiB"},
		{"limits: {tail_bytes: 1000}", "limits.tail_bytes: 1000 is too small"},
	} {
		_, err := Load(writeFile(t, c.text), nil, nil)
		wantError(t, c.text, err, c.words)
	}
	_, err := Load(filepath.Join(t.TempDir(), "absent.yaml"), nil, nil)
	wantError(t, "no file", err, "absent.yaml")
}

func TestBadVariableOrFlagIsRefusedByName(t *testing.T) {
	for variable, words := range map[string]string{
		"TIDEGATE_LISTN=:80":                       `"TIDEGATE_LISTN"; did you mean TIDEGATE_LISTEN?`,
		"TIDEGATE_SECRET=x":                        "did you mean TIDEGATE_AUTH_SECRET?",
		"TIDEGATE_TOKN=x":                          "did you mean TIDEGATE_TOKEN?",
		"TIDEGATE_HISTORY_MAX_AGE=60":              "TIDEGATE_HISTORY_MAX_AGE: history.max_age: 60 has no unit",
		"TIDEGATE_HEARTBEAT=":                      `TIDEGATE_HEARTBEAT: heartbeat: "" is not a duration`,
		"TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=[/a,/b": "auth.anonymous.subscribe: it is not valid YAML",
		"TIDEGATE_SUBJECTS={match: /a}":            "subjects[0]: it is not a rule",
		"TIDEGATE_AUTH_JWKS_URL=https://a.example": "set auth.issuer and auth.audience",
	} {
		_, err := Load("", []string{variable}, nil)
		wantError(t, variable, err, words)
	}
	_, err := Load("", nil, map[string]any{"data-dir": "x"})
	wantError(t, "a flag", err, `command line: unknown key "data-dir"; did you mean "data_dir"?`)
}

func TestMistypedSecretIsRefusedAndNeverShown(t *testing.T) {
	const secret = "hunter2hunter2hunter2hunter2hunter2"
	check := func(input string, err error) {
		t.Helper()
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", input, err)
		}
	}
	for _, form := range []string{
		"auth: {secret: hunter2}", "auth: %", "%", "auth:\n  secret:%", "auth: {secret:%}", "auth: {secert: %}",
		"auth: {secret: [%]}", "auth: {secret: {%}}", "auth:\n  secret: *%", "auth:\n  secret: !%", "auth:\n  secret: &%",
		"auth:\n  secret: @%", "auth:\n  secret: {{%}}", "auth:\n  secret: {[%]: a}", "auth:\n  secret: '%", "auth.secret: %",
	} {
		_, err := Load(writeFile(t, strings.ReplaceAll(form, "%", secret)), nil, nil)
		check(form, err)
	}
	for _, variable := range []string{"TIDEGATE_AUTH_SECRET=hunter2", "TIDEGATE_AUTH_SECERT=" + secret} {
		_, err := Load("", []string{variable}, nil)
		check(variable, err)
	}
}

func TestValidateReportsEveryFaultOfSettingsBuiltInCode(t *testing.T) {
	err := Config{Subjects: Rules{{Match: "a", MaxAge: -1, SnapshotTTL: -1, QoS: "best"}}}.Validate()
	for _, key := range []string{
		"listen", "data_dir", "delivery", "heartbeat",
		"history.max_age", "history.max_bytes", "history.idempotency_window", "history.idempotency_bytes",
		"subjects[0].match", "subjects[0].max_age", "subjects[0].snapshot_ttl", "subjects[0].qos",
		"limits.message_bytes", "limits.tail_bytes", "limits.subscriptions",
	} {
		wantError(t, "zero settings", err, key+": ")
	}
}

func TestValuesAtTheirBoundsAreValid(t *testing.T) {
	mustLoad(t, `
listen: :0
heartbeat: 10ms
auth: {secret: `+strings.Repeat("x", 32)+`}
subjects: [{match: /a, max_age: 24h, snapshot_ttl: 30d}]
limits: {message_bytes: 1KiB, batch_bytes: 1KiB, tail_bytes: 1KiB, subscriptions: 1}
`)
}
