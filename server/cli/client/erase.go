package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// Erase returns once nothing serves what was published to the subjects, however long that takes.
// It is not repeated if its outcome is unknown, since that would take newer messages too.
func (c *Client) Erase(ctx context.Context, patterns []subject.Pattern) (e wire.Erasure, _ error) {
	body := wire.Marshal(map[string]any{"subjects": patterns})
	unknown, err := c.retry(ctx, 0, func() error { return c.await(ctx, http.MethodPost, "/v1/admin/erase", nil, body, &e) })
	if err != nil && unknown {
		err = fmt.Errorf("%w; the erasure may be under way, and to be sure, run the command again", err)
	}
	return e, err
}

// Erasure returns the progress of one.
func (c *Client) Erasure(ctx context.Context, id string) (e wire.Erasure, _ error) {
	err := c.call(ctx, http.MethodGet, "/v1/admin/erase/"+id, nil, nil, &e)
	return e, err
}
