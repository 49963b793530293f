package httpapi

import (
	"context"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/session"
)

func getSnapshots(c *call) error {
	return query(c, wire.ParseSnapshotQuery, c.Gateway.Reader.Snapshots)
}

func getHistory(c *call) error {
	return query(c, wire.ParseHistoryQuery, c.Gateway.Reader.History)
}

// query serves a route that reads a pattern and options, and answers with one page.
func query[Q, Page any](
	c *call,
	parse func(subject.Pattern, string) (Q, error), read func(context.Context, *grant.Caller, Q) (Page, error),
) error {
	pattern, err := pathPattern(c)
	if err != nil {
		return err
	}
	q, err := parse(pattern, c.QueryString())
	if err != nil {
		return err
	}
	page, err := read(session.Reading(c.Request().Context(), c.caller, &c.answer), c.caller, q)
	if err != nil {
		return err
	}
	return answerPage(c, page)
}
