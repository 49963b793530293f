package wire

import (
	"net/netip"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// A Connection is what an admin is told about one.
type Connection struct {
	Connection    string           `json:"connection"`
	Transport     string           `json:"transport"`
	User          string           `json:"user"`
	TokenID       string           `json:"token_id,omitzero"`
	ClientID      string           `json:"client_id,omitzero"` // of MQTT
	Address       netip.Addr       `json:"address"`
	Since         int64            `json:"since"`
	Subscriptions int              `json:"subscriptions"`
	Place         `json:",inline"` // only in a list of all nodes
}

// ConnectionPage lists the connections of one node, or of all.
type ConnectionPage struct {
	Connections []Connection `json:"connections"`
	NextPage    *string      `json:"next_page"`
	Unanswered  []Unanswered `json:"unanswered,omitzero"` // nil for one node
}

// ConnectionQuery selects a page of connections.
type ConnectionQuery struct {
	PageQuery
	User    string // empty for all
	Cluster bool   // of all nodes
}

var connectionOptions = setters[ConnectionQuery]{
	"limit": func(q *ConnectionQuery, f field) error { return f.count(&q.Limit, 1) },
	"page":  func(q *ConnectionQuery, f field) error { return f.text(&q.After) },
	"user":  func(q *ConnectionQuery, f field) error { return f.text(&q.User) },
	"scope": func(q *ConnectionQuery, f field) error {
		scope, err := f.choice("node", "cluster")
		q.Cluster = scope == "cluster"
		return err
	},
}

// ParseConnectionQuery reads the query of the route that lists connections.
func ParseConnectionQuery(query string) (ConnectionQuery, error) {
	q := ConnectionQuery{PageQuery: PageQuery{Limit: defaultLimit}}
	err := connectionOptions.applyQuery(&q, query)
	return q, err
}

// A Revocation voids the token with an id, or a user's tokens that were issued by its time.
type Revocation struct {
	TokenID   string `json:"token_id"`
	User      string `json:"user"`
	Time      int64  `json:"time"`
	ExpiresAt int64  `json:"expires_at"` // when it is forgotten, or [message.Never]
}

// MarshalJSON shows [message.Never] as null, which is also how a request may say it.
func (r Revocation) MarshalJSON() ([]byte, error) {
	shown := struct {
		TokenID   string `json:"token_id,omitzero"`
		User      string `json:"user,omitzero"`
		Time      int64  `json:"time"`
		ExpiresAt *int64 `json:"expires_at"`
	}{TokenID: r.TokenID, User: r.User, Time: r.Time}
	if r.ExpiresAt < message.Never {
		shown.ExpiresAt = &r.ExpiresAt
	}
	return Marshal(shown), nil
}

var revocationFields = setters[Revocation]{
	"token_id":   func(r *Revocation, f field) error { return f.text(&r.TokenID) },
	"user":       func(r *Revocation, f field) error { return f.text(&r.User) },
	"expires_at": func(r *Revocation, f field) error { return f.time(&r.ExpiresAt) },
}

// ParseRevocation reads the body of a revocation that is made at now. It ends only if the body says when.
func ParseRevocation(text []byte, now int64) (Revocation, error) {
	const maxBytes = 4 << 10
	r := Revocation{Time: now, ExpiresAt: message.Never}
	switch err := revocationFields.applyObject(&r, text, `{"user":"alice"}`); {
	case err != nil:
		return r, err
	case (r.TokenID == "") == (r.User == "") || len(r.TokenID+r.User) > maxBytes:
		return r, fault.Errorf(fault.BadRequest, `the revocation must name one thing; give "token_id" or "user", of up to %d bytes`, maxBytes)
	case r.ExpiresAt <= now:
		return r, fault.Errorf(fault.BadRequest, `"expires_at" has passed, so nothing would be revoked; give a later time, in milliseconds since 1970`)
	}
	return r, nil
}

// BackupBytesHeader says about how long a backup will be.
const BackupBytesHeader = "Tidegate-Backup-Bytes"
