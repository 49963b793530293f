package erasure

import (
	"math"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// Values are the snapshots, as the batch has left them so far.
type Values interface {
	// After returns, in order, the first n subjects past the given one that a pattern selects and that have a snapshot.
	After(p subject.Pattern, after subject.Subject, n int) []subject.Subject

	// Erase removes a subject's snapshot, and reports whether that has deleted one.
	Erase(name subject.Subject) bool
}

// Consumers are the consumers, their queues and their reports.
type Consumers interface {
	// Erase goes on from an address, which is zero at first, to remove what the batch condemns. It moves the address.
	Erase(at *history.Address, now int64, budget *queue.Budget) (done bool)
}

// Wills are those that MQTT's sessions keep.
type Wills interface {
	// EraseWills is like [Consumers.Erase].
	EraseWills(at *history.Address, budget *queue.Budget) (done bool)
	// EraseRetained is the same for the names of the retained messages that they are being sent.
	EraseRetained(at *history.Address, budget *queue.Budget) (done bool)
}

// The stages of a round, which are part of the store's format. History comes after all that keeps its messages.
const (
	snapshotsStage = iota
	consumersStage
	historyStage
	floorsStage
	requestsStage
	freshStage
	willsStage
	retainedStage
	stages
)

// What things cost of a step's effort, in records read. Nodes must agree on them.
const (
	patternWork  = 16
	snapshotWork = 16
	messageWork  = 8
)

// News is what a step has to tell the parts of a node that keep messages in memory.
type News struct {
	Cleared []history.Erasure // those whose last snapshot has gone
	Removed bool              // a round has ended
}

// A round is one step of the round that is under way.
type round struct {
	*Table
	history.ErasureRound
	batch     *history.Batch
	values    Values
	consumers Consumers
	wills     Wills
	erasures  []*history.Erasure
	now       int64
	effort    int
	budget    queue.Budget // what is left of that
}

// Step applies e.
func (t *Table) Step(b *history.Batch, values Values, consumers Consumers, wills Wills, e entry.EraseStep, news *News) {
	all := b.State().Erasures
	if all.Round.Through == 0 {
		if e.Through <= all.Removed || e.Through > all.Asked {
			return
		}
		all.Round = history.ErasureRound{Through: e.Through, Position: e.Position, RequestSteps: e.RequestSteps}
	}
	r := &round{Table: t, ErasureRound: all.Round, batch: b, values: values, consumers: consumers, wills: wills, now: e.Time, effort: e.Effort, budget: queue.Budget(e.Effort)}
	for _, waiting := range t.waiting {
		if waiting.Number <= r.Through {
			r.erasures = append(r.erasures, waiting)
		}
	}
	r.work(news)
	all.Round = r.ErasureRound
	if r.Stage == stages {
		r.finish()
		all.Removed, all.Round, news.Removed = r.Through, history.ErasureRound{}, true
	}
	b.SetErasures(all)
}

func (r *round) work(news *News) {
	for r.Stage < stages && r.budget > 0 && r.doStage() {
		if r.Stage == snapshotsStage {
			for _, e := range r.erasures {
				news.Cleared = append(news.Cleared, *e)
			}
			r.budget = 0 // readers must know before they can miss a deletion in history
		}
		r.Stage, r.At = r.Stage+1, history.Address{}
		r.batch.RemoveReleased()
	}
}

// doStage goes on with the current stage, and reports whether that is done.
func (r *round) doStage() (done bool) {
	switch r.Stage {
	case snapshotsStage:
		return r.eachPattern(r.snapshots)
	case consumersStage:
		return r.consumers.Erase(&r.At, r.now, &r.budget)
	case historyStage:
		return r.eachPattern(r.messages)
	case floorsStage:
		return r.eachPattern(r.floors)
	case requestsStage:
		return r.requests()
	case willsStage:
		return r.wills.EraseWills(&r.At, &r.budget)
	case retainedStage:
		return r.wills.EraseRetained(&r.At, &r.budget)
	default:
		r.At.Name = string(r.batch.ForgetFresh(subject.Subject(r.At.Name), r.Through, int(r.budget)))
		return r.At.Name == ""
	}
}

// eachPattern does some work for each pattern of each erasure, until that reports it done. The round's address
// has the indexes of the two, and its name is for the work to use.
func (r *round) eachPattern(work func(*history.Erasure, subject.Pattern) (done bool)) (done bool) {
	at := &r.At
	for ; at.A < uint64(len(r.erasures)); at.A, at.B = at.A+1, 0 {
		e := r.erasures[at.A]
		before := e.Messages + e.Snapshots
		for at.B < uint64(len(e.Patterns)) && r.budget > 0 {
			if work(e, e.Patterns[at.B]) {
				at.B, at.Name = at.B+1, ""
			}
			r.budget.Spend(patternWork)
		}
		if e.Messages+e.Snapshots > before {
			r.batch.PutErasure(e)
		}
		if at.B < uint64(len(e.Patterns)) {
			return false
		}
	}
	return true
}

func (r *round) snapshots(e *history.Erasure, p subject.Pattern) (done bool) {
	const page = 256
	// What does not match is work too, so it asks for all that it has to look at.
	within := p
	if literal, _, wild := strings.Cut(string(p), "*"); wild {
		within = subject.Pattern(literal + "**")
	}
	names := r.values.After(within, subject.Subject(r.At.Name), page)
	for _, name := range names {
		r.At.Name = string(name)
		r.budget.Spend(1)
		if p.Match(name) {
			r.budget.Spend(snapshotWork)
			if r.batch.Fresh(name) < e.Number && r.values.Erase(name) {
				e.Snapshots++
			}
		}
	}
	return len(names) < page
}

func (r *round) messages(e *history.Erasure, p subject.Pattern) (done bool) {
	const page = 256
	names, last, done := r.batch.SubjectsAfter(p, subject.Subject(r.At.Name), page)
	for _, name := range names {
		limit := max(1, int(r.budget)/messageWork)
		removed := r.batch.EraseSubject(name, e.Through, limit)
		e.Messages += uint64(removed)
		r.budget.Spend((1 + removed) * messageWork)
		if removed == limit {
			return false
		}
		r.At.Name = string(name)
	}
	if !done {
		r.At.Name = string(last)
		r.budget.Spend(page)
	}
	return done
}

func (r *round) floors(e *history.Erasure, p subject.Pattern) (done bool) {
	const page = 256
	removed := r.batch.EraseFloors(p, e.Through, page)
	r.budget.Spend(removed * messageWork)
	return removed < page
}

// requests differs from the other stages, since nodes that were upgraded need not have quite the same requests. So
// how far it has come is each node's own affair. They agree on the number of steps, of which the last does all that is left.
func (r *round) requests() (done bool) {
	limit := math.MaxInt
	if r.RequestSteps > 0 {
		limit = r.effort
	}
	r.lastRequest = r.batch.EraseRequests(r.lastRequest, limit, func(asked entry.Request) bool {
		e := r.newest(asked.Subject)
		return e != nil && asked.Seq <= e.Through && (asked.Seq != 0 || asked.Time <= e.Time)
	})
	if r.RequestSteps > 0 {
		r.RequestSteps--
		return false
	}
	r.lastRequest = entry.Request{}
	return true
}

// finish forgets the patterns.
func (r *round) finish() {
	for _, e := range r.erasures {
		for _, p := range e.Patterns {
			r.index.Remove(p, e)
		}
		r.patterns -= len(e.Patterns)
		e.Patterns, e.StreamEpoch, e.Position = nil, r.batch.State().Epoch(), r.Position
		r.batch.PutErasure(e)
	}
	r.waiting = slices.Delete(r.waiting, 0, len(r.erasures))
}
