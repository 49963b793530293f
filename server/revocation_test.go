package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/testkit"
)

const revocationsPath = "/v1/admin/revocations"

// tokenWith returns an admin's token that has the given claims too.
func tokenWith(t *testing.T, claims jwt.MapClaims) string {
	t.Helper()
	claims["exp"], claims["permissions"] = 9999999999, obj{"admin": true}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(testSecret))
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func TestRevocationEndsOnlyIfItWasAlwaysGivenAnEnd(t *testing.T) {
	n := startNode(t)
	const endless = `"expires_at":null`
	tomorrow := time.Now().Add(24 * time.Hour).UnixMilli()
	for _, c := range []struct {
		body obj
		want string
	}{
		{obj{"user": "alice"}, endless},
		{obj{"user": "alice", "expires_at": tomorrow}, endless},
		{obj{"token_id": "7", "expires_at": tomorrow}, fmt.Sprint(`"expires_at":`, tomorrow)},
		{obj{"token_id": "7", "expires_at": nil}, endless},
	} {
		if got := n.OK(http.MethodPost, revocationsPath, c.body).Raw; !strings.Contains(got, c.want) {
			t.Errorf("%v got %s, want %s", c.body, got, c.want)
		}
	}
	n.restart()
	if listed := n.Get(revocationsPath).Raw; strings.Count(listed, endless) != 2 {
		t.Errorf("the list is %s", listed)
	}
}

func TestTokenIsRevokedByItsListedIDWhateverItsJTI(t *testing.T) {
	n := startNode(t)
	for user, jti := range map[string]any{"number": 7, "none": nil} {
		token := tokenWith(t, jwt.MapClaims{"sub": user, "jti": jti})
		visitor(n.As(token))
		n.OK(http.MethodPost, revocationsPath, obj{"token_id": n.connections("user=" + user)[0].TokenID})
		if status := n.reads(token, "/a"); status != 401 {
			t.Errorf("%s: status %d", user, status)
		}
	}
}

func TestRevocationHoldsForATokenFromAClockThatIsAhead(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	issued := time.Now().Add(3 * time.Second)
	dated := func(user string, nonce int) string {
		return tokenWith(t, jwt.MapClaims{"sub": user, "iat": float64(issued.UnixMilli()) / 1000, "nonce": nonce})
	}
	used, unused, ofBob := dated("alice", 1), dated("alice", 2), dated("bob", 1)
	n.reads(used, "/a")
	n.reads(ofBob, "/a")
	n.OK(http.MethodPost, revocationsPath, obj{"user": "alice"})
	status := n.reads(unused, "/a")
	if time.Now().After(issued) {
		t.Skip("the machine stalled until the tokens' date")
	}
	if status != 401 {
		t.Fatalf("a token that is first shown after the revocation got %d", status)
	}
	testkit.Eventually(t, "both are stored", func() bool { return strings.Count(n.Get(revocationsPath).Raw, "token_id") == 2 })

	n.restart()
	testkit.Eventually(t, "their date has passed", func() bool { return time.Now().After(issued) })
	if got := fmt.Sprint(n.reads(used, "/a"), n.reads(unused, "/a"), n.reads(ofBob, "/a"), n.reads(n.user("alice").Token, "/a")); got != "401 401 200 200" {
		t.Errorf("after a restart: %s", got)
	}
}
