package client

import (
	"context"
	"net/http"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Nodes returns the nodes that the server knows of.
func (c *Client) Nodes(ctx context.Context) ([]protocol.Node, error) {
	var answer protocol.Nodes
	err := c.request(ctx, http.MethodGet, "/v1/admin/nodes", nil, nil, &answer)
	return answer.Nodes, err
}
