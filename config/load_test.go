package config

import (
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

const ampleMemory = 64 * GiB

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tidegate.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, text string, environ ...string) Config {
	t.Helper()
	c, err := load(ampleMemory, writeFile(t, text), environ, nil)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return c.Config
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const everyKey = `listen: '[::1]:9000'
data_dir: /var/lib/tidegate
delivery: standard
allowed_origins:
  - https://*.example.com
  - '*'
heartbeat: 1.5s
log_level: debug
log_format: json
trusted_proxies:
  - 10.0.0.0/8
presence: true
pprof: true
tls:
  cert_file: chain.pem
  key_file: private.pem
auth:
  secret: "0123456789012345678901234567890123456789"
  previous_secret: ""
  public_key_file: clé.pem
  jwks_url: https://id.example.com/keys
  issuer: https://id.example.com/
  audience: "007"
  permissions_claim: https://example.com/push
  token_bytes: 8KiB
  anonymous:
    subscribe:
      - /public/**
    publish:
      - /feedback
    metrics: true
  grants:
    - scope: read:ticks
      subscribe:
        - /ticks/{sub}/**
  authorize_url: https://app.example.com/authorize
  authorize_secret: ""
  authorize_timeout: 4s
  authorize_concurrency: 23
history:
  max_age: 7d
  max_bytes: 10GB
  idempotency_window: 1h30m
  idempotency_bytes: 1GiB
  report_age: 2d
  report_bytes: 2GiB
subjects:
  - match: /alerts/**
    max_messages: 5
    max_age: 36h
    snapshot_ttl: 10m
    qos: guaranteed
    retained: false
    priority: high
    sender: true
    watchers: false
  - match: /**
budgets:
  - match: /t/{tenant}/**
    max_age: 30d
    max_bytes: 2GiB
    max_subjects: 21
    publish_rate: 22
consumer_templates:
  - name: dev-{sub}
    subject: /fleet/{sub}
    max_age: 7d
limits:
  message_bytes: 1025
  batch_bytes: 2MiB
  tail_bytes: 4KiB
  subscriptions: 7
  patterns: 8
  json_depth: 9
  ephemeral_values: 22
  watch_rate: 23
  connections: 10
  user_connections: 11
  unauthenticated_connections: 12
  publish_rate: 13
  subscribe_rate: 14
  inbound_bytes: 15MiB
  outbound_bytes: 16MiB
  subscription_bytes: 19MiB
  query_bytes: 21MiB
  snapshot_bytes: 17MiB
  free_disk_bytes: 18MiB
  header_timeout: 19s
  body_timeout: 20s
mqtt:
  listen: ""
  tls_listen: ""
  max_in_flight: 24
  max_keep_alive: 31s
  session_expiry: 25d
  queue_bytes: 26MiB
  total_queue_bytes: 30MiB
  sessions: 27
  user_sessions: 28
  session_bytes: 29MiB
webhooks:
  allowed_urls:
    - https://billing.example.com/hooks
bridges:
  - name: stocks
    type: kafka
    servers:
      - kafka.example.com:9093
    read:
      - stocks
    prefix: /kafka
    user: tidegate
    password_env: KAFKA_PASSWORD
    tls: true
    sasl: plain
cluster:
  listen: ""
  advertise: ""
  secret: ""
  election_timeout: 2s
  nats_urls:
    - tls://a.example.com:4222
  nats_monitor_urls:
    - http://a.example.com:8222
  nats_sync_always: true
  nats_credentials_file: node.creds
  nats_user: node
  nats_password: ""
  nats_token: ""
  nats_ca_file: ca.pem
  nats_cert_file: cert.pem
  nats_key_file: key.pem
  name: push
  replicas: 5
  max_age: 2d
  max_bytes: 1GiB
  timeout: 20s
`

var everyValue = Config{
	Listen:         "[::1]:9000",
	DataDir:        "/var/lib/tidegate",
	Delivery:       message.Standard,
	AllowedOrigins: []string{"https://*.example.com", "*"},
	Heartbeat:      1500 * time.Millisecond,
	LogLevel:       slog.LevelDebug,
	LogFormat:      "json",
	TrustedProxies: []string{"10.0.0.0/8"},
	Presence:       true,
	Pprof:          true,
	TLS:            TLS{CertFile: "chain.pem", KeyFile: "private.pem"},
	Auth: Auth{
		Secret:           "0123456789012345678901234567890123456789",
		PublicKeyFile:    "clé.pem",
		Issuer:           "https://id.example.com/",
		Audience:         "007",
		JWKSURL:          "https://id.example.com/keys",
		PermissionsClaim: "https://example.com/push",
		TokenBytes:       8 * KiB,
		Grants:           []Grant{{Scope: "read:ticks", Subscribe: []subject.Pattern{"/ticks/{sub}/**"}}},
		Anonymous:        Anonymous{Subscribe: []subject.Pattern{"/public/**"}, Publish: []subject.Pattern{"/feedback"}, Metrics: true},

		AuthorizeURL: "https://app.example.com/authorize", AuthorizeTimeout: 4 * time.Second, AuthorizeConcurrency: 23,
	},
	History:   History{MaxAge: 7 * day, MaxBytes: 10e9, IdempotencyWindow: 90 * time.Minute, IdempotencyBytes: GiB, ReportAge: 2 * day, ReportBytes: 2 * GiB},
	Budgets:   Budgets{{Match: "/t/{tenant}/**", MaxAge: 30 * day, MaxBytes: 2 * GiB, MaxSubjects: 21, PublishRate: 22}},
	Templates: Templates{{Name: "dev-{sub}", Subject: "/fleet/{sub}", MaxAge: "7d"}},
	Subjects: Rules{
		{Match: "/alerts/**", MaxMessages: 5, MaxAge: 36 * time.Hour, SnapshotTTL: 10 * time.Minute, QoS: message.Guaranteed, Retained: new(false), Priority: message.High, Sender: new(true), Watchers: new(false)},
		{Match: "/**"},
	},
	Limits: Limits{
		MessageBytes: 1025, BatchBytes: 2 * MiB, TailBytes: 4 * KiB, Subscriptions: 7, Patterns: 8, JSONDepth: 9, EphemeralValues: 22, WatchRate: 23,
		Connections: 10, UserConnections: 11, UnauthenticatedConnections: 12, PublishRate: 13, SubscribeRate: 14,
		InboundBytes: 15 * MiB, OutboundBytes: 16 * MiB, SubscriptionBytes: 19 * MiB, QueryBytes: 21 * MiB, SnapshotBytes: 17 * MiB, FreeDiskBytes: 18 * MiB,
		HeaderTimeout: 19 * time.Second, BodyTimeout: 20 * time.Second,
	},
	MQTT:     MQTT{MaxInFlight: 24, MaxKeepAlive: 31 * time.Second, SessionExpiry: 25 * day, QueueBytes: 26 * MiB, TotalQueueBytes: 30 * MiB, Sessions: 27, UserSessions: 28, SessionBytes: 29 * MiB},
	Webhooks: Webhooks{AllowedURLs: []string{"https://billing.example.com/hooks"}},
	Bridges: []Bridge{{
		Name: "stocks", Type: KafkaBridge, Servers: []string{"kafka.example.com:9093"}, Read: []string{"stocks"}, Prefix: "/kafka",
		User: "tidegate", PasswordEnv: "KAFKA_PASSWORD", TLS: true, SASL: "plain",
	}},
	Cluster: Cluster{
		NATSURLs: []string{"tls://a.example.com:4222"}, NATSMonitorURLs: []string{"http://a.example.com:8222"},
		NATSSyncAlways: true, NATSCredentialsFile: "node.creds", NATSUser: "node", NATSCAFile: "ca.pem", NATSCertFile: "cert.pem", NATSKeyFile: "key.pem",
		ElectionTimeout: 2 * time.Second, Name: "push", Replicas: 5, MaxAge: 2 * day, MaxBytes: GiB, Timeout: 20 * time.Second,
	},
}

func TestFileSetsEveryKeyHoweverItWasSaved(t *testing.T) {
	windows := "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	unquotedDigits := strings.ReplaceAll(everyKey, `"`, "")
	for _, text := range []string{everyKey, windows, string(wide), unquotedDigits, "---\n" + everyKey + "---\n"} {
		wantEqual(t, mustLoad(t, text), everyValue)
	}
}

func TestVariablesSetEveryKey(t *testing.T) {
	wantEqual(t, mustLoad(t, "",
		"TIDEGATE_LISTEN=[::1]:9000",
		"TIDEGATE_DATA_DIR=/var/lib/tidegate",
		"TIDEGATE_DELIVERY=standard",
		"TIDEGATE_ALLOWED_ORIGINS=https://*.example.com, *",
		"TIDEGATE_HEARTBEAT=1500ms",
		"TIDEGATE_LOG_LEVEL=DEBUG",
		"TIDEGATE_AUTH_SECRET=0123456789012345678901234567890123456789",
		"TIDEGATE_AUTH_PUBLIC_KEY_FILE=clé.pem",
		"TIDEGATE_AUTH_ISSUER=https://id.example.com/",
		"TIDEGATE_AUTH_AUDIENCE=007",
		`TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=["/public/**"]`,
		"TIDEGATE_AUTH_ANONYMOUS_PUBLISH=feedback",
		"TIDEGATE_AUTH_ANONYMOUS_METRICS=true",
		"TIDEGATE_HISTORY_MAX_AGE=7d",
		"TIDEGATE_HISTORY_MAX_BYTES=10GB",
		"TIDEGATE_HISTORY_IDEMPOTENCY_WINDOW=90m",
		"TIDEGATE_HISTORY_IDEMPOTENCY_BYTES=1GiB",
		"TIDEGATE_HISTORY_REPORT_AGE=2d",
		"TIDEGATE_HISTORY_REPORT_BYTES=2GiB",
		`TIDEGATE_BUDGETS=[{match: "/t/{tenant}/**", max_age: 30d, max_bytes: 2GiB, max_subjects: 21, publish_rate: 22}]`,
		`TIDEGATE_CONSUMER_TEMPLATES=[{name: "dev-{sub}", subject: "/fleet/{sub}", max_age: 7d}]`,
		`TIDEGATE_SUBJECTS=[{match: /alerts/**, max_messages: 5, max_age: 1d12h, snapshot_ttl: 10m, qos: guaranteed, retained: false, priority: high, sender: true, watchers: false}, {"match":"/**"}]`,
		"TIDEGATE_LIMITS_MESSAGE_BYTES=1025",
		"TIDEGATE_LIMITS_BATCH_BYTES=2MiB",
		"TIDEGATE_LIMITS_TAIL_BYTES=4KiB",
		"TIDEGATE_LIMITS_SUBSCRIPTIONS=7",
		"TIDEGATE_LIMITS_PATTERNS=8", "TIDEGATE_LIMITS_JSON_DEPTH=9", "TIDEGATE_LIMITS_CONNECTIONS=10", "TIDEGATE_LIMITS_USER_CONNECTIONS=11",
		"TIDEGATE_LIMITS_EPHEMERAL_VALUES=22", "TIDEGATE_LIMITS_WATCH_RATE=23",
		"TIDEGATE_MQTT_MAX_IN_FLIGHT=24", "TIDEGATE_MQTT_SESSION_EXPIRY=25d", "TIDEGATE_MQTT_QUEUE_BYTES=26MiB", "TIDEGATE_MQTT_TOTAL_QUEUE_BYTES=30MiB",
		"TIDEGATE_MQTT_MAX_KEEP_ALIVE=31s", "TIDEGATE_MQTT_SESSIONS=27", "TIDEGATE_MQTT_USER_SESSIONS=28", "TIDEGATE_MQTT_SESSION_BYTES=29MiB",
		"TIDEGATE_LIMITS_UNAUTHENTICATED_CONNECTIONS=12", "TIDEGATE_LIMITS_PUBLISH_RATE=13", "TIDEGATE_LIMITS_SUBSCRIBE_RATE=14",
		"TIDEGATE_LIMITS_INBOUND_BYTES=15MiB", "TIDEGATE_LIMITS_OUTBOUND_BYTES=16MiB", "TIDEGATE_LIMITS_SUBSCRIPTION_BYTES=19MiB",
		"TIDEGATE_LIMITS_QUERY_BYTES=21MiB", "TIDEGATE_LIMITS_SNAPSHOT_BYTES=17MiB",
		"TIDEGATE_LIMITS_FREE_DISK_BYTES=18MiB", "TIDEGATE_LIMITS_HEADER_TIMEOUT=19s", "TIDEGATE_LIMITS_BODY_TIMEOUT=20s",
		"TIDEGATE_LOG_FORMAT=json", "TIDEGATE_TRUSTED_PROXIES=10.0.0.0/8", "TIDEGATE_PRESENCE=true", "TIDEGATE_PPROF=true",
		"TIDEGATE_TLS_CERT_FILE=chain.pem", "TIDEGATE_TLS_KEY_FILE=private.pem",
		"TIDEGATE_AUTH_JWKS_URL=https://id.example.com/keys", "TIDEGATE_AUTH_PERMISSIONS_CLAIM=https://example.com/push",
		"TIDEGATE_AUTH_AUTHORIZE_URL=https://app.example.com/authorize", "TIDEGATE_AUTH_AUTHORIZE_TIMEOUT=4s", "TIDEGATE_AUTH_AUTHORIZE_CONCURRENCY=23",
		"TIDEGATE_AUTH_TOKEN_BYTES=8KiB", `TIDEGATE_AUTH_GRANTS=[{scope: "read:ticks", subscribe: ["/ticks/{sub}/**"]}]`,
		"TIDEGATE_WEBHOOKS_ALLOWED_URLS=https://billing.example.com/hooks",
		"TIDEGATE_BRIDGES=[{name: stocks, type: kafka, servers: [kafka.example.com:9093], read: [stocks], prefix: /kafka, "+
			"user: tidegate, password_env: KAFKA_PASSWORD, tls: true, sasl: plain}]",
		"TIDEGATE_CLUSTER_ELECTION_TIMEOUT=2s",
		"TIDEGATE_CLUSTER_NATS_URLS=tls://a.example.com:4222",
		"TIDEGATE_CLUSTER_NATS_MONITOR_URLS=http://a.example.com:8222",
		"TIDEGATE_CLUSTER_NATS_CREDENTIALS_FILE=node.creds",
		"TIDEGATE_CLUSTER_NATS_USER=node",
		"TIDEGATE_CLUSTER_NATS_SYNC_ALWAYS=true",
		"TIDEGATE_CLUSTER_NATS_CA_FILE=ca.pem",
		"TIDEGATE_CLUSTER_NATS_CERT_FILE=cert.pem",
		"TIDEGATE_CLUSTER_NATS_KEY_FILE=key.pem",
		"TIDEGATE_CLUSTER_NAME=push",
		"TIDEGATE_CLUSTER_REPLICAS=5",
		"TIDEGATE_CLUSTER_MAX_AGE=48h",
		"TIDEGATE_CLUSTER_MAX_BYTES=1GiB",
		"TIDEGATE_CLUSTER_TIMEOUT=20s",
	), everyValue)
}

func TestYAMLIsTheFileWithoutItsSecret(t *testing.T) {
	text, err := everyValue.YAML()
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, string(text), strings.NewReplacer(`"`+everyValue.Auth.Secret+`"`, redacted, `  advertise: ""`, "  advertise: \"\"\n  peers: []").Replace(everyKey))
	if _, err := Load(writeFile(t, string(text)), nil, nil); err == nil {
		t.Error("the redacted secret is accepted as a secret")
	}
}

func TestNothingGivenIsTheDefault(t *testing.T) {
	for _, text := range []string{"", "# a comment\n", "{}", "auth:\nhistory:\n  max_age:\nsubjects:\n"} {
		wantEqual(t, mustLoad(t, text), Default())
	}
	c, err := load(ampleMemory, "", []string{"PATH=/bin", "TIDEGATE_URL=x", "TIDEGATE_TOKEN=x", "TIDEGATE_CONFIG=x"}, nil)
	wantEqual(t, err, nil)
	wantEqual(t, c.Config, Default())
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	file := writeFile(t, `
listen: file:1
data_dir: file
allowed_origins: [a.example, b.example]
auth: {issuer: file, audience: file, anonymous: {subscribe: [/a], publish: [/a]}}
subjects: [{match: /a, max_messages: 1}, {match: /b}]
`)
	got, err := load(ampleMemory, file, []string{
		"TIDEGATE_LISTEN=variable:2",
		"TIDEGATE_DATA_DIR=variable",
		"TIDEGATE_ALLOWED_ORIGINS=c.example",
		"TIDEGATE_AUTH_AUDIENCE=a=b, c",
		"TIDEGATE_AUTH_ANONYMOUS_PUBLISH=",
		"TIDEGATE_SUBJECTS=[{match: /c}]",
	}, map[string]any{"listen": "flag:3", "heartbeat": time.Second, "auth.anonymous.subscribe": []string{"b"}})

	want := Default()
	want.Listen, want.DataDir, want.Heartbeat = "flag:3", "variable", time.Second
	want.AllowedOrigins = []string{"c.example"}
	want.Auth.Issuer, want.Auth.Audience = "file", "a=b, c"
	want.Auth.Anonymous = Anonymous{Subscribe: []subject.Pattern{"/b"}, Publish: []subject.Pattern{}}
	want.Subjects = Rules{{Match: "/c"}}
	wantEqual(t, err, nil)
	wantEqual(t, got.Config, want)
}

func TestKeysThatRestateTheirDefaultsChangeNothing(t *testing.T) {
	got := mustLoad(t, `
auth:
  jwks_url: ""
  permissions_claim: permissions
  grants: []
cluster:
  nats_urls: []
  replicas: 3
`, "TIDEGATE_CLUSTER_NATS_URLS=", "TIDEGATE_CLUSTER_REPLICAS=3")
	want := Default()
	want.Auth.Grants, want.Cluster.NATSURLs = []Grant{}, []string{}
	wantEqual(t, got, want)
}

func TestYAMLLeavesOutTheSecretsOfNATS(t *testing.T) {
	c := Default()
	c.Cluster.NATSPassword, c.Cluster.NATSToken = "hidden", "hidden"
	c.Cluster.NATSURLs = []string{"nats://user:hidden@a.example.com", "hidden@b.example.com"}
	text, err := c.YAML()
	if err != nil || strings.Contains(string(text), "hidden") || !strings.Contains(string(text), "@b.example.com") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestRulesMayShareSettingsThroughAnchors(t *testing.T) {
	got := mustLoad(t, "subjects:\n- &short {match: /a, max_messages: 5}\n- {<<: *short, match: /b}")
	wantEqual(t, got.Subjects, Rules{{Match: "/a", MaxMessages: 5}, {Match: "/b", MaxMessages: 5}})
}

func TestOnlyTheFirstMatchingRuleApplies(t *testing.T) {
	rules := Rules{{Match: "/a/b", MaxMessages: 1}, {Match: "/a/*", MaxAge: time.Hour}}
	wantEqual(t, rules.For("/a/b"), rules[0])
	wantEqual(t, rules.For("/a/c"), rules[1])
	wantEqual(t, rules.For("/b"), Rule{})
}
