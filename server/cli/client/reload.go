package client

import (
	"context"
	"net/http"

	"github.com/tidegate/tidegate/internal/wire"
)

// Reload has the node read its settings again.
func (a Admin) Reload(ctx context.Context) (reloaded wire.Reloaded, err error) {
	err = a.client.insist(ctx, func() error {
		return a.client.request(ctx, http.MethodPost, "/v1/admin/reload", nil, nil, &reloaded)
	})
	return reloaded, err
}
