package consumer

import (
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
)

// report writes the consumer's row in the delivery report of a message.
func (u *update) report(m *Message, outcome consume.Outcome, at int64, reply []byte) {
	if u.erased(m) {
		return
	}
	attempts := max(m.Attempts+m.excuses, min(m.Receipt, 1)) // even after a redrive, it must show that a worker has had it
	row := &u.table.row
	*row = report.Row{Consumer: u.settings.Name, Outcome: outcome, Attempts: attempts, Time: at, Reply: reply}
	if outcome == consume.Pending || outcome == consume.Dead {
		row.Error = m.Error
	}
	u.table.reports.Put(u.batch, m.Seq, u.id(), row, m.reported)
	m.reported = true
	if seqs := &u.table.changes.Reported; len(*seqs) == 0 || (*seqs)[len(*seqs)-1] != m.Seq {
		*seqs = append(*seqs, m.Seq)
	}
}

// A Recipient is what memory knows of a message at one consumer. A row that is settled says more.
type Recipient struct {
	Consumer uint64
	Unread   bool
	Attempts uint64 // not zero only while it is in flight
}

// Marks implements [Engine].
func (t *Table) Marks() *supersede.Marks {
	return &t.marks
}

// Audience implements [Engine].
func (t *Table) Audience(m *message.Message) int {
	return t.queues.Audience(m)
}

// Recipients implements [Engine].
func (t *Table) Recipients(records history.Records, m *message.Message, turn uint64) []Recipient {
	all := make([]Recipient, 0, t.Audience(m))
	t.queues.Recipients(records, m, turn, func(id uint64, unread bool) { all = append(all, Recipient{Consumer: id, Unread: unread}) })
	for f := t.flying.bySeq[m.Seq]; f != nil; f = f.right {
		all = append(all, Recipient{Consumer: f.consumer.id(), Attempts: f.Attempts + f.excuses})
	}
	return all
}
