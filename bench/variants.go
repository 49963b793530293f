//go:build linux

package main

import (
	"context"

	"github.com/tidegate/tidegate/bench/internal/load"
)

const publishAnywhere, subscribeAnywhere = `{"publish":["/**"]}`, `{"subscribe":["/**"]}`

// These are one node with an option, to show what that costs or gains.
var (
	onTwoCores = setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		s.cores.server = s.cores.two
		return startOneNode(ctx, s)
	}}

	oneToken      = load.NewToken(secret, publishAnywhere)
	withOneToken  = withTokens(func() string { return oneToken })
	withNewTokens = withTokens(func() string { return load.NewToken(secret, publishAnywhere) })
)

// withTokens is a node to which each publish brings a token.
func withTokens(token func() string) setup {
	return setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		t, err := startOneNode(ctx, s)
		t.client.Token = token
		return t, err
	}}
}
