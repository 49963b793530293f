package config

import (
	"strings"
	"testing"
)

func TestAuthorizeSecretIsWellFormedAndMakesNoTokens(t *testing.T) {
	const forTokens = "0123456789abcdef0123456789abcdef"
	for secret, want := range map[string]string{
		"too plain": "whsec_", SigningSecret([]byte(forTokens)): "any token", "whsec_" + forTokens: "any token",
	} {
		wantRefused(t, []string{"TIDEGATE_AUTH_SECRET=" + forTokens, "TIDEGATE_AUTH_AUTHORIZE_SECRET=" + secret}, want)
	}
}

func TestAuthorizeURLIsPrintedWithoutItsSecrets(t *testing.T) {
	text, err := mustLoad(t, "", "TIDEGATE_AUTH_AUTHORIZE_URL=http://me:hunter2@app.example.com/ask?key=hunter3").YAML()
	if err != nil || strings.Contains(string(text), "hunter") || !strings.Contains(string(text), "app.example.com/ask") {
		t.Errorf("got %v:\n%s", err, text)
	}
}
