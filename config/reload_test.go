package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEverySettingIsReloadableOrNeedsARestart(t *testing.T) {
	for _, key := range configKeys.names() {
		if listed(reloadable, key) == listed(needRestart, key) {
			t.Errorf("%s must be in just one of the lists in reload.go", key)
		}
	}
	for _, entry := range slices.Concat(reloadable, needRestart) {
		if configKeys[entry] == nil && !slices.Contains(configKeys.sections(), entry) {
			t.Errorf("%s is listed, and is no setting", entry)
		}
	}
}

func TestManualNamesJustTheSettingsThatNeedARestart(t *testing.T) {
	_, section, _ := strings.Cut(readPage(t, "configuration.md"), "### Settings that need a restart\n")
	section, _, _ = strings.Cut(section, "\n#")
	for _, entry := range slices.Concat(reloadable, needRestart) {
		if named := strings.Contains(section, "`"+entry+"`"); named != slices.Contains(needRestart, entry) {
			t.Errorf("%s is named: %t", entry, named)
		}
	}
}

func TestReloadKeepsTheRunningValuesOfWhatNeedsARestart(t *testing.T) {
	running, wanted := Default(), Default()
	wanted.Heartbeat, wanted.Cluster.Name, wanted.Limits.PublishRate, wanted.AllowedOrigins = time.Second, "other", 7, []string{}
	wanted.Auth.Anonymous.Metrics = true
	next, needsRestart, err := running.Reloaded(wanted)
	if err != nil || !slices.Equal(needsRestart, []string{"heartbeat", "cluster.name"}) {
		t.Fatalf("got %v, %v", needsRestart, err)
	}
	if changed := running.Changes(next); !slices.Equal(changed, []string{"auth.anonymous.metrics", "limits.publish_rate"}) {
		t.Errorf("it changes %v", changed)
	}

	wanted.Limits.MessageBytes, wanted.Limits.BatchBytes = 8*MiB, 8*MiB
	if _, _, err := running.Reloaded(wanted); err == nil || !strings.Contains(err.Error(), "limits.message_bytes: 8MiB is more than limits.batch_bytes, 4MiB") {
		t.Errorf("a limit that rests on one that needs a restart got %v", err)
	}
}

func TestPlainChangesHoldNoSecret(t *testing.T) {
	next := Default()
	for _, secret := range next.secrets() {
		*secret = "hidden"
	}
	next.Auth.JWKSURL, next.Webhooks.AllowedURLs = "https://a.example/?hidden", []string{"https://hidden@a.example"}
	next.Auth.Issuer, next.History.MaxBytes = "me", GiB
	if got := fmt.Sprint(Default().PlainChanges(next)); got != "[{auth.issuer  me} {history.max_bytes 10GiB 1GiB}]" {
		t.Errorf("got %s", got)
	}
}
