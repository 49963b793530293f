package grant

import (
	"crypto/sha256"
	"slices"

	"github.com/tidegate/tidegate/internal/subject"
)

// Claims are what the back end is told of a token, when it is asked about what that does not grant.
type Claims struct {
	JSON   []byte
	Digest Digest

	publish subject.Set // what it has allowed for one request
}

// A Digest stands for a user and its claims.
type Digest [sha256.Size]byte

// NewClaims returns those with the given text, which must be an object that names the user.
func NewClaims(text []byte) *Claims {
	return &Claims{JSON: text, Digest: sha256.Sum256(text)}
}

// Publishing returns a caller who has claims as one whom the back end has allowed exactly these subjects too.
func (c *Caller) Publishing(subjects subject.Set) *Caller {
	caller, claims := *c, *c.Claims
	caller.Claims, claims.publish = &claims, subjects
	return &caller
}

func (c *Claims) allowPublish(s subject.Subject) bool {
	if c == nil {
		return false
	}
	_, found := slices.BinarySearch(c.publish, subject.Pattern(s))
	return found
}
