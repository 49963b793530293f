package socket

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/wsframe"
)

// A stallingJournal can stop answering, as a cluster's does during an election.
type stallingJournal struct {
	journal.Journal
	election atomic.Pointer[chan struct{}] // closed when it is over
	full     atomic.Bool                   // during an election, it accepts nothing either
	verdicts atomic.Int32                  // the entries with some that it has accepted
}

func (j *stallingJournal) Sync(ctx context.Context) error {
	election := j.election.Load()
	if election == nil {
		return nil
	}
	select {
	case <-*election:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *stallingJournal) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	if j.full.Load() {
		if err := j.Sync(ctx); err != nil {
			return err
		}
	}
	inner := e
	if charged, ok := inner.(entry.Charged); ok {
		inner = charged.Entry
	}
	if urgent, ok := inner.(entry.Urgent); ok {
		inner = urgent.Entry
	}
	switch inner.(type) {
	case entry.Settle, entry.Acks:
		j.verdicts.Add(1)
	}
	return j.Journal.Append(ctx, e, done)
}

func (j *stallingJournal) Run(ctx context.Context, apply journal.Apply) error {
	return j.Journal.Run(ctx, func(group []entry.Entry) ([]entry.Outcome, error) {
		_ = j.Sync(ctx)
		return apply(group)
	})
}

// An election is a site whose journal has stalled, and a worker who holds a delivery.
type election struct {
	*site
	journal *stallingJournal
	worker  *peer
	ack     []byte
	end     func()
}

const consumeRequest = `{"op":"consume","id":2,"consumer":"idle"}`

func startElection(t *testing.T, secure bool) *election {
	stalling := &stallingJournal{Journal: journal.Local()}
	s := startSiteOn(t, func(cfg *config.Live, store *history.Store, log *slog.Logger) (*gateway.Gateway, error) {
		if err := store.BeginEpoch(history.NewEpochID(), cfg.Load().Delivery, nil); err != nil {
			return nil, err
		}
		return gateway.Open(cfg, store, stalling, log)
	}, secure)
	for _, name := range []string{"busy", "idle"} {
		testkit.Must(s.host.Gateway.Consumers.Define(t.Context(), testkit.Must(wire.ParseSettings(name, fmt.Appendf(nil, `{"subject":"/%s"}`, name)))))
	}

	cfg := s.host.Config.Load().Auth
	token := testkit.Must(auth.Sign(cfg, []byte(cfg.Secret), "root", grant.Grant{Admin: true}, time.Hour))
	p := s.dial(text(`{"op":"connect","token":"` + token + `"}`)...)
	p.expect("connected")
	p.send(text(`{"op":"consume","id":1,"consumer":"busy"}`))
	p.expect("subscribed")
	p.send(text(`{"op":"publish","subject":"/busy","data":1}`))
	ack := text(`{"op":"ack","id":1,"ref":9,"receipt":"` + p.expect("message").Receipt + `"}`)

	over := make(chan struct{})
	stalling.election.Store(&over)
	e := &election{site: s, journal: stalling, worker: p, ack: ack, end: sync.OnceFunc(func() { close(over) })}
	t.Cleanup(e.end)
	return e
}

// expectPongs shows that the reader has read all that was sent, and that nothing else was answered.
func (p *peer) expectPongs() {
	p.t.Helper()
	p.send(slices.Concat(masked(wsframe.Final|wsframe.Ping, "there?"), text(pingRequest)))
	p.expectControl(opPong, "there?")
	p.expect("pong")
}

func TestPingsAreAnsweredWhileARequestWaitsForTheJournal(t *testing.T) {
	foreign := message.Cursor{Epoch: 7, Seq: 7}.String()
	for name, c := range map[string]struct{ request, answer string }{
		"consume":   {consumeRequest, "subscribed"},
		"subscribe": {`{"op":"subscribe","id":2,"subject":"/a","cursor":"` + foreign + `"}`, "subscribed"},
		"publish":   {publishRequest(1, "late"), "published"},
		"settle":    {"", "ok"},
	} {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, TLS %t", name, secure), func(t *testing.T) {
				t.Parallel()
				e := startElection(t, secure)
				e.journal.full.Store(true)
				if c.request == "" {
					e.worker.send(e.ack)
				} else {
					e.worker.send(text(c.request))
				}
				e.worker.expectPongs()
				e.end()
				e.worker.expect(c.answer)
			})
		}
	}
}

func TestAckReachesTheJournalWhileAConsumeWaits(t *testing.T) {
	e := startElection(t, false)
	e.worker.send(slices.Concat(text(consumeRequest), e.ack))
	testkit.Eventually(t, "the journal has the ack", func() bool { return e.journal.verdicts.Load() == 1 })
}

func TestAckThatFindsNoRoomInTheJournalWaitsItsTurn(t *testing.T) {
	e := startElection(t, false)
	e.journal.full.Store(true)
	e.worker.send(slices.Concat(text(consumeRequest), e.ack))
	e.worker.expectPongs()
	e.end()
	e.worker.expect("subscribed")
	if f := e.worker.expect("ok"); f.Duplicate {
		t.Errorf("the ack took effect twice: %s", f)
	}
}

func TestRequestsBehindAStalledOneKeepTheirOrder(t *testing.T) {
	e := startElection(t, false)
	p := e.worker
	refresh := `{"op":"refresh","token":"` + testkit.Must(auth.Sign(e.host.Config.Load().Auth, []byte(e.host.Config.Load().Auth.Secret), "root", grant.Grant{Admin: true}, time.Hour)) + `"}`
	p.send(slices.Concat(text(consumeRequest), text(`{"op":"unsubscribe","id":2}`), text(refresh), text(publishRequest(1, "first")), e.ack))
	p.expectPongs()
	if e.journal.verdicts.Load() != 0 {
		t.Error("the ack passed the publish before it")
	}
	e.end()
	for _, op := range []string{"subscribed", "unsubscribed", "refreshed", "published", "ok"} {
		p.expect(op)
	}
	p.expectPongs()
}

func TestFullBacklogHoldsTheReaderBack(t *testing.T) {
	const count = 20
	e := startElection(t, false)
	stream := text(consumeRequest)
	for ref := range count {
		stream = append(stream, text(publishRequest(ref, strings.Repeat("x", 4<<10)))...)
	}
	e.worker.send(append(stream, masked(wsframe.Final|wsframe.Ping, "last")...))
	stacks := make([]byte, 1<<20)
	testkit.Eventually(t, "the reader waits for room", func() bool {
		return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("AwaitRoom"))
	})

	e.end()
	e.worker.expect("subscribed") // and not the pong, whose ping was left unread
	for ref := int64(0); ref < count; {
		op, payload := e.worker.next()
		if op == opPong {
			continue
		}
		f := testkit.Must(testkit.ParseFrame(payload))
		if f.Op != "published" || f.Ref != ref {
			t.Fatalf("got %s, want the ref %d", f, ref)
		}
		ref++
	}
}

func TestClientsCloseKeepsWhatItPublishedBehindAStalledRequest(t *testing.T) {
	e := startElection(t, false)
	reader := e.subscriber()
	e.worker.send(slices.Concat(text(consumeRequest), text(publishRequest(1, "kept")), masked(wsframe.Final|wsframe.Close, "")))
	e.worker.expectControl(wsframe.Close, "")
	e.end()
	reader.expect("message")
	e.awaitConns(1)
}
