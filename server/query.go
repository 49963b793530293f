package server

import (
	"context"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

func (s *core) getSnapshots(c echo.Context, caller *grant.Caller) error {
	return query(s, c, caller, protocol.ParseSnapshotQuery, s.gateway.Reader.Snapshots)
}

func (s *core) getHistory(c echo.Context, caller *grant.Caller) error {
	return query(s, c, caller, protocol.ParseHistoryQuery, s.gateway.Reader.History)
}

// query serves a route that reads a pattern and options, and answers with one page.
func query[Q, Page any](
	s *core, c echo.Context, caller *grant.Caller,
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
	page, err := read(c.Request().Context(), caller, q)
	if err != nil {
		return err
	}
	return s.answerPage(c, page)
}
