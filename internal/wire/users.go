package wire

import (
	"net/netip"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A User is all that the nodes know about one, for an admin.
type User struct {
	User            string           `json:"user"`
	Revoked         bool             `json:"revoked"`
	Revocation      *Revocation      `json:"revocation,omitzero"`
	ConnectionCount int              `json:"connection_count"`
	Connections     []UserConnection `json:"connections"` // newest first
	ConnectionsCut  bool             `json:"connections_cut,omitzero"`
	Events          []Event          `json:"events"` // newest first
	EventsCut       bool             `json:"events_cut,omitzero"`
	Unanswered      []Unanswered     `json:"unanswered"`
}

// A UserConnection is a connection with its token and its subscriptions, whose list takes the place of their number.
type UserConnection struct {
	Connection        `json:",inline"`
	ExpiresAt         int64           `json:"expires_at"` // of the token
	Grants            Grants          `json:"grants"`
	SubscriptionCount int             `json:"subscription_count"`
	Subscriptions     []push.Standing `json:"subscriptions"`
	SubscriptionsCut  bool            `json:"subscriptions_cut,omitzero"`
}

// Grants are what a token allows, together with what auth.grants adds.
type Grants struct {
	Subscribe subject.Set `json:"subscribe"`
	Publish   subject.Set `json:"publish"`
	Consume   []string    `json:"consume"`
	Metrics   bool        `json:"metrics"`
	Admin     bool        `json:"admin"`
	BackEnd   bool        `json:"back_end,omitzero"` // it is asked about all else
	Cut       bool        `json:"cut,omitzero"`
}

// A Place is the node that has a connection, or has recorded an event.
type Place struct {
	Node        string `json:"node,omitzero"`
	NodeAddress string `json:"node_address,omitzero"`
}

// Unanswered is a node whose part is missing from an answer.
type Unanswered struct {
	Node    string `json:"node"`
	Address string `json:"address"`
	Reason  string `json:"reason"`
}

// The kinds of [Event].
const (
	Refusal       = "refusal"
	Disconnection = "disconnection"
)

// An Event is a refusal or a disconnection, or several that are alike.
type Event struct {
	Time      int64  `json:"time"` // of the latest
	Count     int64  `json:"count"`
	FirstTime int64  `json:"first_time"`
	Kind      string `json:"kind"`

	Action      string   `json:"action,omitzero"` // what was refused
	Subjects    []string `json:"subjects,omitempty"`
	SubjectsCut bool     `json:"subjects_cut,omitzero"`
	Consumer    string   `json:"consumer,omitzero"`
	Route       string   `json:"route,omitzero"` // of HTTP, without its parameters

	Code   fault.Code `json:"code"`
	Reason string     `json:"reason"`

	Transport  string     `json:"transport"`
	Connection string     `json:"connection,omitzero"`
	ClientID   string     `json:"client_id,omitzero"`
	TokenID    string     `json:"token_id,omitzero"`
	Address    netip.Addr `json:"address"`
	Place      `json:",inline"`
}

// Disconnected answers the route that closes a user's connections.
type Disconnected struct {
	Disconnected int          `json:"disconnected"`
	Unanswered   []Unanswered `json:"unanswered"`
}

var userOptions = setters[string]{"user": func(user *string, f field) error { return f.text(user) }}

// ParseUserQuery reads the query of a route that needs one user, and takes nothing else.
func ParseUserQuery(query string) (user string, err error) {
	if err := userOptions.applyQuery(&user, query); err != nil {
		return "", err
	}
	return user, CheckUser(user)
}

// CheckUser returns an error for a name that no token has.
func CheckUser(user string) error {
	switch {
	case user == "":
		return fault.Errorf(fault.BadRequest, `no user is named; give the "sub" of their tokens, percent-encoded, as in ?user=alice`)
	case !utf8.ValidString(user):
		return fault.Errorf(fault.BadRequest, "the user's name is not UTF-8; percent-encode its UTF-8 bytes")
	}
	return nil
}
