package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/wire"
)

// Nodes returns the nodes that the server knows of.
func (a Admin) Nodes(ctx context.Context) ([]wire.Node, error) {
	var answer wire.Nodes
	err := a.client.ask(ctx, http.MethodGet, "/v1/admin/nodes", nil, &answer)
	return answer.Nodes, err
}

// RemoveNode takes a stopped member out of the cluster.
func (a Admin) RemoveNode(ctx context.Context, name string, force bool) error {
	return a.client.ask(ctx, http.MethodDelete, "/v1/admin/nodes/"+name, url.Values{"force": {strconv.FormatBool(force)}}, new(struct{}))
}
