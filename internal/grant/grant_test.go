package grant_test

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestCallerMayDoOnlyWhatItsGrantCovers(t *testing.T) {
	g := grant.Grant{
		Subscribe: subject.NewSet("/stocks/**", "/rooms/*", "/rooms/*/**"),
		Publish:   subject.NewSet("/orders/alice"),
	}
	var (
		alice     = &grant.Caller{User: "alice", Grant: g}
		anonymous = &grant.Caller{Grant: g}
		nobody    = &grant.Caller{User: "nobody"}
		wide      = &grant.Caller{User: "wide", Grant: grant.Grant{Subscribe: subject.Set{"/**"}, Publish: subject.Set{"/**"}}}
		admin     = &grant.Caller{User: "root", Grant: grant.Grant{Admin: true}}
	)
	for _, c := range []struct {
		name  string
		err   error
		code  fault.Code
		words string
	}{
		{"covered patterns", alice.MayRead(subject.Set{"/rooms/a", "/stocks/*/IBM"}), "", ""},
		{"one pattern of two", alice.MayRead(subject.Set{"/stocks/IBM", "/trades"}), fault.Forbidden, `"/trades"`},
		{"covered only by two grants together", alice.MayRead(subject.Set{"/rooms/**"}), fault.Forbidden, "one pattern"},
		{"reading by a publish grant", alice.MayRead(subject.Set{"/orders/alice"}), fault.Forbidden, "permissions.subscribe"},
		{"granted subject", alice.MayPublish("/orders/alice"), "", ""},
		{"longer name", alice.MayPublish("/orders/alice2"), fault.Forbidden, `"/orders/alice2"`},
		{"publishing by a subscribe grant", alice.MayPublish("/stocks/IBM"), fault.Forbidden, "permissions.publish"},
		{"anonymous and granted", anonymous.MayRead(subject.Set{"/stocks/IBM"}), "", ""},
		{"anonymous read", anonymous.MayRead(subject.Set{"/**"}), fault.Unauthorized, "send a token"},
		{"anonymous publish", anonymous.MayPublish("/orders/bob"), fault.Unauthorized, "send a token"},
		{"empty grant", nobody.MayRead(subject.Set{"/a"}), fault.Forbidden, `"/a"`},
		{"wildcard reading the server's subjects", wide.MayRead(subject.Set{"/$inbox/**"}), fault.Forbidden, "$inbox"},
		{"wildcard publishing to them", wide.MayPublish("/$presence/bob"), fault.Forbidden, "$presence"},
		{"wildcard publishing to an inbox", wide.MayPublish("/$inbox/bob/1"), fault.Forbidden, "$inbox"},
		{"admin read", admin.MayRead(subject.Set{"/$inbox/**", "/**"}), "", ""},
		{"admin publish", admin.MayPublish("/orders/bob"), "", ""},
	} {
		var code fault.Code
		if c.err != nil {
			code = fault.Public(c.err).Code
		}
		if code != c.code || c.err != nil && !strings.Contains(c.err.Error(), c.words) {
			t.Errorf("%s: got %q (%v), want %q with %q", c.name, code, c.err, c.code, c.words)
		}
	}
}

func TestOnlyAnAnonymousCallerWithNoGrantIsLocked(t *testing.T) {
	for caller, want := range map[*grant.Caller]bool{
		{}:              true,
		{User: "alice"}: false,
		{Grant: grant.Grant{Subscribe: subject.Set{"/a"}}}: false,
		{Grant: grant.Grant{Publish: subject.Set{"/a"}}}:   false,
	} {
		if got := caller.Locked(); got != want {
			t.Errorf("%+v is locked = %v", caller, got)
		}
	}
}

func TestRefusalPointsOutAGrantThatIsWrittenAsAnMQTTFilter(t *testing.T) {
	for granted, want := range map[subject.Pattern]bool{"/a/#": true, "/+/b": true, "/a/+": true, "/c++/#1": false} {
		c := &grant.Caller{User: "ann", Grant: grant.Grant{Subscribe: subject.Set{granted}, Publish: subject.Set{granted}}}
		for _, err := range []error{c.MayRead(subject.Set{"/a/b"}), c.MayPublish("/a/b")} {
			if strings.Contains(err.Error(), "MQTT") != want {
				t.Errorf("with a grant of %s: %v", granted, err)
			}
		}
	}
}
