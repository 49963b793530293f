package view

import (
	"context"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
)

// A PageQuery selects some rows of a query, once.
type PageQuery struct {
	Patterns      subject.Set
	Where         *query.Filter
	Order         query.Order
	After         string // the key of the last row of the page before
	Offset, Limit int
}

// A Row is a message, and its place in an order.
type Row struct {
	*push.Encoded
	Key string
}

// A Page answers a [PageQuery].
type Page struct {
	Rows  []Row
	More  bool
	Total int // of all that match
}

// A pageRequest waits in an audience for the rows that match.
type pageRequest struct {
	payer    fair.Payer
	audience *audience
	answered chan struct{}
	matching []entry // shared with other requests
	err      error
}

// Page answers as of a commit no older than the call.
// The query is kept for a while, so the next page does not read all the snapshots again.
func (vs *Views) Page(ctx context.Context, payer fair.Payer, q PageQuery) (page Page, err error) {
	request := &pageRequest{payer: payer, answered: make(chan struct{})}
	err = vs.join(spec{q.Patterns, q.Where, q.Order}, windowKey{}, payer, request.await)
	if err != nil {
		return page, err
	}
	defer context.AfterFunc(ctx, func() { request.abandon(context.Cause(ctx)) })()
	<-request.answered
	if request.err != nil {
		return page, request.err
	}
	err = vs.scheduler.Scan(ctx, payer, func() error {
		page = q.choose(request.matching)
		return nil
	})
	return page, err
}

func (p *pageRequest) await(a *audience) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.audience, a.pages[p] = a, struct{}{}
	a.enter(p.payer)
	return true
}

func (p *pageRequest) abandon(err error) {
	p.audience.mu.Lock()
	defer p.audience.mu.Unlock()
	p.audience.removePage(p, nil, err)
}

func (q *PageQuery) choose(matching []entry) Page {
	later := make([]entry, 0, len(matching))
	for _, e := range matching {
		if e.key.text > q.After {
			later = append(later, e)
		}
	}
	from := min(q.Offset, len(later))
	to := min(from+q.Limit, len(later))
	sortRanks(later, from, to)
	page := Page{More: to < len(later), Total: len(matching)}
	for _, e := range later[from:to] {
		page.Rows = append(page.Rows, Row{e.message, e.key.text})
	}
	return page
}
