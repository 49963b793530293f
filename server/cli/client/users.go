package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/wire"
)

// A User is what the nodes know about one, and the same as the server wrote it.
type User struct {
	wire.User
	JSON json.RawMessage
}

// User asks all nodes about one.
func (a Admin) User(ctx context.Context, name string) (u User, _ error) {
	if err := a.client.call(ctx, http.MethodGet, "/v1/admin/users", url.Values{"user": {name}}, nil, &u.JSON); err != nil {
		return u, err
	}
	return u, json.Unmarshal(u.JSON, &u.User)
}

// Disconnect closes a user's connections on all nodes.
func (a Admin) Disconnect(ctx context.Context, user string) (done wire.Disconnected, err error) {
	err = a.client.call(ctx, http.MethodDelete, "/v1/admin/connections", url.Values{"user": {user}}, nil, &done)
	return done, err
}

// RevokeUser voids the tokens that a user has been given so far.
func (a Admin) RevokeUser(ctx context.Context, user string) error {
	return a.client.call(ctx, http.MethodPost, "/v1/admin/revocations", nil, wire.Marshal(map[string]string{"user": user}), new(struct{}))
}

// CloseConnection closes one, on whichever node has it.
func (a Admin) CloseConnection(ctx context.Context, name string) error {
	return a.client.call(ctx, http.MethodDelete, "/v1/admin/connections/"+strings.ReplaceAll(name, "/", innerSlash), nil, nil, new(struct{}))
}

// Connections returns those of all nodes, as one page. An empty user stands for all, and a limit of zero for none.
func (a Admin) Connections(ctx context.Context, user string, limit int) (all wire.ConnectionPage, _ error) {
	const pageSize = 1000
	query := url.Values{"scope": {"cluster"}, "user": {user}}
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(all.Connections))
		}
		query.Set("limit", strconv.Itoa(size))
		var page wire.ConnectionPage
		if err := a.client.call(ctx, http.MethodGet, "/v1/admin/connections", query, nil, &page); err != nil {
			return all, err
		}
		all.Connections, all.NextPage = append(all.Connections, page.Connections...), page.NextPage
		for _, n := range page.Unanswered {
			if !slices.ContainsFunc(all.Unanswered, func(known wire.Unanswered) bool { return known.Address == n.Address }) {
				all.Unanswered = append(all.Unanswered, n)
			}
		}
		if page.NextPage == nil || limit > 0 && len(all.Connections) >= limit {
			return all, nil
		}
		query.Set("page", *page.NextPage)
	}
}
