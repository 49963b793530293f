package webhook

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/placeholder"
)

// NewSecret returns a random signing secret.
func NewSecret() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // never fails
	return config.SigningSecret(key[:])
}

func parseSecret(secret string) ([]byte, error) {
	if err := placeholder.Check(secret); err != nil {
		return nil, fmt.Errorf(`the webhook's "secret" is refused: %w`, err)
	}
	key, err := config.SigningKey(secret)
	if err != nil {
		return nil, errors.New(`the webhook's "secret" is not whsec_ and then 24 to 64 bytes in base64; correct it, or leave it out to have one made`)
	}
	return key, nil
}

// sign sets the headers of the Standard Webhooks convention.
func sign(header http.Header, key []byte, id string, now time.Time, body []byte) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}
