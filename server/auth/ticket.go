package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// A TicketKey is a random text that one browser keeps. A ticket is a token encrypted with
// it, so that neither is of use without the other, and no server needs to remember either.
type TicketKey string

// NewTicketKey returns a key unlike any other.
func NewTicketKey() TicketKey {
	return TicketKey(rand.Text())
}

// ID names the key without giving it away.
func (k TicketKey) ID() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte("id "+k)))
}

// TicketKeyID returns the ID of the key that a ticket needs.
func TicketKeyID(ticket string) string {
	id, _, _ := strings.Cut(ticket, ".")
	return id
}

// Seal returns a ticket that holds the token, for pages of the given origin.
func (k TicketKey) Seal(token, origin string) string {
	sealed := k.cipher().Seal(nil, nil, []byte(token+" "+origin), nil)
	return k.ID() + "." + base64.RawURLEncoding.EncodeToString(sealed)
}

// Open returns the token in a ticket, which has yet to be verified. The origin is empty
// for a request that names none, as a browser's to its page's own server does.
func (k TicketKey) Open(ticket, origin string) (string, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(ticket, k.ID()+"."))
	if err == nil {
		sealed, err = k.cipher().Open(nil, nil, sealed, nil)
	}
	if err != nil {
		return "", refuse("the ticket does not fit its cookie; get a new one from POST /v1/sse/ticket, and send it unchanged")
	}
	token, owner, _ := strings.Cut(string(sealed), " ")
	if origin != "" && origin != owner {
		return "", refuse("the ticket is for a page of another origin; get one for this page from POST /v1/sse/ticket")
	}
	return token, nil
}

func (k TicketKey) cipher() cipher.AEAD {
	key := sha256.Sum256([]byte("key " + k))
	block, _ := aes.NewCipher(key[:])              // fails only for a key of another length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return aead
}
