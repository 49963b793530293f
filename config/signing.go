package config

import (
	"encoding/base64"
	"errors"
	"strings"
)

const signingPrefix = "whsec_"

// SigningSecret writes a key in the form of the Standard Webhooks convention.
func SigningSecret(key []byte) string {
	return signingPrefix + base64.StdEncoding.EncodeToString(key)
}

// SigningKey undoes [SigningSecret].
func SigningKey(secret string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(secret, signingPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("it is not whsec_ and then 24 to 64 bytes in base64")
	}
	return key, nil
}

// checkAuthorizeSecret refuses one that would let the back end that verifies with it make tokens.
func checkAuthorizeSecret(a Auth) error {
	key, err := SigningKey(a.AuthorizeSecret)
	if err != nil {
		return errors.New(err.Error() + "; make one with `echo whsec_$(openssl rand -base64 32)`")
	}
	for _, forTokens := range []string{a.Secret, a.PreviousSecret} {
		if forTokens == string(key) || forTokens == a.AuthorizeSecret || signingPrefix+forTokens == a.AuthorizeSecret {
			return errors.New("it is the secret of tokens, so whoever verifies a request could make any token; give another, or leave it out")
		}
	}
	return nil
}
