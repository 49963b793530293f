package rights

import (
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	cacheBytes   = 64 << 20
	answerBytes  = 400 // what an answer takes beyond its names, with its places in the map and the index
	patternBytes = 72  // the same for each of its subjects
)

// A cache has the back end's answers. An allow holds for each of its subjects, and is kept for
// each. A refusal holds only for all of them together. When it is full, the user who has most loses the oldest.
type cache struct {
	limit   int64
	answers map[key]*answer
	index   index[*answer]
	ledger  fair.Ledger[*answer]
}

type answer struct {
	listing[*answer]
	holding fair.Holding[*answer]
	key     key
	until   time.Time
	allow   bool
}

// look returns the subjects of q that are left to ask about. If there are none, the outcome is final.
func (c *cache) look(q question, now time.Time) (unknown subject.Set, known outcome) {
	all, one := q.subjects, q
	for i, p := range all {
		one.subjects = all[i : i+1]
		switch a := c.get(one.key(), now); {
		case a == nil:
			unknown = append(unknown, p)
		case a.allow:
			known.until = earlier(known.until, a.until)
		default:
			return nil, outcome{err: &Refusal{q.action, one.subjects}, cached: true}
		}
	}
	q.subjects = unknown
	if len(unknown) > 1 && c.get(q.key(), now) != nil {
		return nil, outcome{err: &Refusal{q.action, unknown}, cached: true}
	}
	known.cached = len(unknown) == 0
	return unknown, known
}

func (c *cache) get(k key, now time.Time) *answer {
	if a := c.answers[k]; a != nil && now.Before(a.until) {
		return a
	}
	return nil
}

func (c *cache) put(q question, allow bool, until time.Time) {
	if !allow {
		c.add(q, false, until)
		return
	}
	all := q.subjects
	for i := range all {
		q.subjects = all[i : i+1]
		c.add(q, true, until)
	}
}

func (c *cache) add(q question, allow bool, until time.Time) {
	own := make(subject.Set, len(q.subjects)) // or it would keep the whole request in memory
	size := answerBytes + len(q.caller.User)
	for i, p := range q.subjects {
		own[i] = subject.Pattern(strings.Clone(string(p)))
		size += patternBytes + 2*len(p)
	}
	q.subjects = own
	a := &answer{key: q.key(), until: until, allow: allow}
	a.scope, a.item, a.holding.Owner = scope{q.caller.User, own}, a, a
	if old := c.answers[a.key]; old != nil {
		c.remove(old)
	}
	if c.answers == nil {
		c.answers = map[key]*answer{}
	}
	c.answers[a.key] = a
	c.index.add(&a.listing)
	c.index.schedule(&a.listing, until)
	c.ledger.Add(&a.holding, q.caller.Payer(), int64(size))
	losers, _ := c.ledger.MakeRoom(0, c.limit, 0)
	for _, loser := range losers {
		c.remove(loser)
	}
}

func (c *cache) remove(a *answer) {
	delete(c.answers, a.key)
	c.index.remove(&a.listing)
	c.ledger.Remove(&a.holding)
}

// forget drops the answers that a recheck concerns.
func (c *cache) forget(r entry.Recheck) {
	for _, a := range c.index.find(r) {
		c.remove(a)
	}
}

// sweep drops up to effort answers that have run out, and reports whether there may be more.
func (c *cache) sweep(now time.Time, effort int) (more bool) {
	for range effort {
		a, ok := c.index.takeDue(now)
		if !ok {
			return false
		}
		c.remove(a)
	}
	return true
}
