package server

import (
	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

func (s *Server) getSnapshots(c echo.Context, caller *grant.Caller) error {
	return query(c, caller, protocol.ParseSnapshotQuery, s.gateway.Snapshots)
}

func (s *Server) getHistory(c echo.Context, caller *grant.Caller) error {
	return query(c, caller, protocol.ParseHistoryQuery, s.gateway.History)
}

// query serves a route that reads a pattern and options, and answers with one page.
func query[Q, Page any](
	c echo.Context, caller *grant.Caller,
	parse func(subject.Pattern, string) (Q, error), read func(*grant.Caller, Q) (Page, error),
) error {
	pattern, err := pathPattern(c)
	if err != nil {
		return err
	}
	q, err := parse(pattern, c.QueryString())
	if err != nil {
		return err
	}
	page, err := read(caller, q)
	if err != nil {
		return err
	}
	return answer(c, page)
}
