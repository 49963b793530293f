package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidegate/tidegate/internal/wire"
)

// Health returns what is wrong with the server's cluster.
func (a Admin) Health(ctx context.Context) (health wire.Health, err error) {
	err = a.client.ask(ctx, http.MethodGet, "/v1/admin/health", nil, &health)
	if err == nil && health.Status == "" {
		err = errors.New("the answer has no status, so it is not from a Tidegate server; check --url")
	}
	return health, err
}
