package client

import (
	"context"
	"net/http"

	"github.com/tidegate/tidegate/internal/wire"
)

// Recheck has every node ask the back end again about some rights.
func (a Admin) Recheck(ctx context.Context, r wire.Recheck) error {
	return a.client.insist(ctx, func() error {
		return a.client.request(ctx, http.MethodPost, "/v1/admin/recheck", nil, wire.Marshal(r), new(struct{}))
	})
}
