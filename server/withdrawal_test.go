package server

import (
	"strings"
	"testing"
)

func TestWithdrawnKeyEndsItsTokensAndConnectionsForGood(t *testing.T) {
	t.Parallel()
	firstKey, firstJWK := newECKey(t, "first")
	lastKey, lastJWK := newECKey(t, "last")
	p := startIssuer(t, firstJWK, lastJWK)
	n := startNode(t, p.trust)
	n.Token = tokenWith(t, obj{"sub": "root", "iss": n.config.Auth.Issuer, "aud": n.config.Auth.Audience})
	all := obj{"permissions": obj{"admin": true}}
	first, last, junk := p.sign(firstKey, "first", all), p.sign(lastKey, "last", all), p.sign(lastKey, "junk", all)
	ofFirst, ofLast, stream, ofSecret := visitor(n.As(first)), visitor(n.As(last)), listen(n.As(last)), visitor(n.API)

	p.keys.Store(&[]obj{lastJWK})
	n.reads(junk, "/a") // has the keys fetched
	if code, frames := ofFirst.Closed(); code != 4001 || !strings.Contains(frames[0].Message, "withdrawn") {
		t.Errorf("closed with %d after %v", code, frames)
	}
	n.Publish("/a", 1)
	ofLast.Expect("message")

	p.keys.Store(&[]obj{})
	n.reads(junk, "/a")
	if status := n.reads(last, "/a"); status != 401 {
		t.Fatalf("with no key left: status %d", status)
	}
	if code, _ := ofLast.Closed(); code != 4001 || !strings.Contains(stream(), "withdrawn") {
		t.Errorf("closed with %d, or the stream did not say why it ended", code)
	}
	n.Publish("/a", 2)
	ofSecret.Expect("message")
	ofSecret.Expect("message")
	ofSecret.Cut()

	p.keys.Store(nil)
	n.restart()
	if status := n.reads(last, "/a"); status != 503 {
		t.Errorf("after a restart in an outage: status %d", status)
	}
}

func TestKeyWithdrawnWhileTheServerWasDownIsNeverBelieved(t *testing.T) {
	t.Parallel()
	key, jwk := newECKey(t, "only")
	p := startIssuer(t, jwk)
	n := startNode(t, p.trust)
	token := p.sign(key, "only", obj{"permissions": obj{"admin": true}})
	n.As(token).Get("/v1/snapshot/a")
	n.stop()
	p.keys.Store(&[]obj{})
	n.start()
	if status := n.reads(token, "/a"); status != 401 {
		t.Errorf("status %d", status)
	}
}
