package consumer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/record"
)

// Pending is a message that a consumer has not settled.
type Pending struct {
	Message
	State consume.State
	Page  Page // the one that starts with it
}

// A Page is a place in the list of those. The list has three parts: the messages that have been
// read, by seq; the unread, in turn; and the delayed, by time. The zero Page is the start, and the end.
type Page struct {
	part   int
	at, id uint64
}

const (
	readPart = iota
	unreadPart
	delayedPart
)

const pageFormat = "%d-%d-%d"

func (p Page) String() string {
	return fmt.Sprintf(pageFormat, p.part, p.at, p.id)
}

// ParsePage undoes [Page.String]. Empty text is the start.
func ParsePage(text string) (p Page, _ error) {
	if _, err := fmt.Sscanf(text, pageFormat, &p.part, &p.at, &p.id); text != "" && (err != nil || p.String() != text) {
		return p, fault.Errorf(fault.BadRequest, `"page" is %.60q; it must be the "next_page" of an earlier answer`, text)
	}
	return p, nil
}

func (c *consumer) Pending(records history.Records, page Page, limit int) (list []Pending, next Page, _ error) {
	if page.part == readPart {
		list, page = c.pendingRead(records, page.at, limit+1), Page{part: unreadPart}
	}
	if page.part == unreadPart && len(list) <= limit {
		for _, e := range c.backlog.Peek(records, max(page.at, 1)-1, limit+1-len(list)) {
			list = append(list, Pending{*messageOf(&e), consume.Ready, Page{part: unreadPart, at: e.Turn()}})
		}
		page = Page{part: delayedPart}
	}
	if len(list) > limit {
		return list[:limit], list[limit].Page, nil
	}
	if c.backlog.Delayed().Count == 0 {
		return list, Page{}, nil
	}
	pageOf := func(e *queue.Entry) Page { return Page{delayedPart, uint64(e.Time), e.Seq} }
	delayed, following := c.backlog.PeekDelayed(records, int64(page.at), page.id, limit-len(list))
	for _, e := range delayed {
		m := messageOf(&e)
		m.Until = e.Time
		list = append(list, Pending{*m, consume.Delayed, pageOf(&e)})
	}
	if following != nil {
		next = pageOf(following)
	}
	return list, next, nil
}

// pendingRead returns the first n, from a seq on, that are opened or in flight.
func (c *consumer) pendingRead(records history.Records, from uint64, n int) (list []Pending) {
	if c.opened.all.count > 0 {
		records.Walk(c.address(history.Opened, max(from, c.opened.all.from)), func(at history.Address, r *record.Reader) bool {
			p := Pending{readFiled(r, at.A).Message, consume.Ready, Page{at: at.A}}
			if p.Until != 0 {
				p.State = consume.Waiting
			} else if p.before != 0 {
				p.State = consume.Blocked
			}
			list = append(list, p)
			return len(list) < n
		})
	}
	for seq, f := range c.flights.bySeq {
		if seq >= from {
			list = append(list, Pending{f.Message, consume.InFlight, Page{at: seq}})
		}
	}
	slices.SortFunc(list, func(a, b Pending) int { return cmp.Compare(a.Seq, b.Seq) })
	return list[:min(n, len(list))]
}
