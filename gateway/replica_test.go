package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// A replica applies entries as a node of a cluster would, and can be restarted.
type replica struct {
	*Gateway
	disk     vfs.FS
	outcomes []string
	dealt    []consume.Receipt // perhaps no longer in flight

	attachments []attachment
}

const testEpoch = 7

func newReplica(cfg config.Config) *replica {
	r := &replica{Gateway: &Gateway{parts: &parts{config: config.NewLive(cfg)}}, disk: vfs.NewMem()}
	r.open()
	must(0, r.store.BeginEpoch(testEpoch, message.Guaranteed, nil))
	return r
}

func (r *replica) open() {
	log := slog.New(slog.DiscardHandler)
	r.Gateway = must(Open(r.config, must(history.Open(r.disk, "store", log)), journal.Local(), log))
	r.inspector.machine.Local = func(entry.Claim) bool { return true }
	stopped, stop := context.WithCancel(context.Background())
	stop()
	r.dispatcher.Run(stopped) // so that it sets no timers
}

func (r *replica) restart() {
	must(0, r.store.Close())
	r.open()
}

func (r *replica) consumers() consumer.Engine {
	return r.inspector.machine.Consumers()
}

func (r *replica) follow(entries ...entry.Entry) *state.Commit {
	commit := must(r.inspector.machine.Apply(entries))
	r.show(commit)
	for i, outcome := range commit.Outcomes {
		text := fmt.Sprint(outcome.Results, outcome.Changed, outcome.Source, outcome.Err)
		if outcome.Attached != nil {
			text += fmt.Sprint(" ", *outcome.Attached)
			r.attachments = append(r.attachments, attachment{outcome.Attached.Link, entries[i].(entry.MQTTConnect).Owner})
		}
		r.outcomes = append(r.outcomes, fullConsumer.ReplaceAllString(text, "a consumer is full"))
	}
	for _, d := range commit.Consumers.Deliveries {
		r.dealt = append(r.dealt, d.Receipt)
	}
	return commit
}

// If several consumers are full, the error may name any of them.
var fullConsumer = regexp.MustCompile(`the consumer "\w+" .*its max_bytes of .*`)

// inFlight returns the receipts of a consumer's deliveries that are.
func (r *replica) inFlight(id uint64) []consume.Receipt {
	r.dealt = slices.DeleteFunc(r.dealt, func(d consume.Receipt) bool {
		c := r.consumers().Find(d.Consumer)
		return c == nil || !c.Current(d)
	})
	return slices.DeleteFunc(slices.Clone(r.dealt), func(d consume.Receipt) bool { return d.Consumer != id })
}

// drain acknowledges each message that a consumer can get, and purges its dead letters.
func (r *replica) drain(id uint64) (purged uint64) {
	for now := int64(10_000); ; now += 1000 {
		r.follow(entry.Join{Consumer: id, Time: now, Worker: 1}, entry.Tidy{Time: now}, entry.Claim{Consumer: id, Time: now, Workers: []entry.Worker{{ID: 1, Limit: 99}}})
		for _, receipt := range r.inFlight(id) {
			r.follow(entry.Settle{Time: now, Answer: consume.Answer{Verdict: consume.Ack, Receipt: receipt}})
		}
		if counts := r.consumers().Find(id).Counts(); counts.Pending+counts.InFlight == 0 {
			break
		} else if now > 10_000_000 {
			panic(fmt.Sprintf("consumer %d is stuck at %+v", id, counts))
		}
	}
	purge := entry.DeadLetterAction{Consumer: id}
	for seq := range r.Seq() {
		purge.Seqs = append(purge.Seqs, seq+1)
	}
	return uint64(r.follow(purge).Outcomes[0].Changed)
}

// leftovers closes a replica whose consumers are drained, and returns the records that it should no longer have.
func (r *replica) leftovers() []string {
	for r.consumers().Summary().Due != 0 {
		r.follow(entry.Tidy{Time: 1 << 40})
	}
	r.follow(entry.Trim{Through: r.Seq()}, entry.ForgetSuperseded{Through: r.consumers().Marks().Through(r.Seq())})
	for r.consumers().Summary().Reports.Bytes != 0 {
		r.follow(entry.ForgetReports{})
	}
	wanted := regexp.MustCompile(`^"w\\(x01|x02|n|r|x13)|^"c(\\x00){7}(\\x..|\\?.)\\x0[12]`) // settings, progress, queues and totals
	r.outcomes = nil
	return slices.DeleteFunc(r.finish(), func(line string) bool { return !strings.ContainsAny(line[1:2], "chnw") || wanted.MatchString(line) })
}

// finish returns each outcome and each stored record.
func (r *replica) finish() []string {
	must(0, r.store.Close())
	db := must(pebble.Open("store", &pebble.Options{FS: r.disk, ReadOnly: true, Logger: silent{}}))
	defer db.Close()
	it := must(db.NewIter(nil))
	defer it.Close()
	lines := r.outcomes
	for it.First(); it.Valid(); it.Next() {
		lines = append(lines, fmt.Sprintf("%q %q", it.Key(), it.Value()))
	}
	return lines
}

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}
