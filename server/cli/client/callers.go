package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/wire"
)

// Callers returns the heaviest callers of the node that answers.
func (a Admin) Callers(ctx context.Context, limit int) ([]wire.Caller, error) {
	var answer wire.Callers
	err := a.client.ask(ctx, http.MethodGet, "/v1/admin/callers", url.Values{"limit": {strconv.Itoa(limit)}}, &answer)
	return answer.Callers, err
}
