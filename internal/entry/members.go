package entry

import (
	"strings"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// Enrol merges records into the table of members.
type Enrol struct {
	Records []member.Member
}

// Raise lifts the feature level, unless it is that high already. It brings the table that
// all nodes have from then on.
type Raise struct {
	Level member.Level
	Table member.Table
}

// Size implements [Entry].
func (e Enrol) Size() int64 { return Raise{Table: member.Table{Records: e.Records}}.Size() }

// Size implements [Entry].
func (r Raise) Size() int64 { return smallSize + int64(len(r.Table.AppendTo(nil))) }

// LevelOf returns the feature level from which a journal may hold e.
func LevelOf(e Entry) member.Level {
	shared := false
	switch e := e.(type) {
	case ResumeRetention, ForgetRequests, Hold, Tidy, Acks, ForgetReports, ForgetSuperseded, TrimMessages, FoldMarks, Erase, EraseStep, Rewritten:
		shared = true
	case Recheck, MQTTConnect, MQTTDisconnect, MQTTChange, MQTTRetained, MQTTPublish, MQTTRelease, MQTTSweep,
		MQTTExchange, MQTTShare, MQTTOverflow:
		shared = true
	case Charged:
		return LevelOf(e.Entry)
	case Urgent:
		return LevelOf(e.Entry)
	case Presence:
		shared = e.needsShared()
	case DeadLetterAction:
		shared = e.Before > 0
	case Define:
		s := &e.Settings
		shared = s.Subjects != nil || s.ByPriority || s.WhenFull == consume.Drop || s.MaxAge != 0 || e.If != Always
	case Settle:
		shared = e.Reply != nil || LevelOf(e.Publish) > member.First
	case Ingest:
		return LevelOf(e.Publish)
	case Publish:
		for i := range e.Items {
			shared = shared || e.Items[i].needsShared()
		}
	}
	if shared {
		return member.Shared
	}
	return member.First
}

// needsShared reports whether the item has anything that the first level lacks.
func (it *Item) needsShared() bool {
	m := &it.Message
	return m.DeliverAt != 0 || m.Rank != message.NormalRank || m.Publisher != 0 || m.Append || m.From != "" || m.Headers != "" ||
		m.MQTT != "" || it.Supersedes != nil || it.IfSeq != nil || it.Owner != nil
}

// A node of the first level stops at a kind of entry that it does not know, and members must
// enrol while there are such nodes. So an Enrol travels as an Ingest for a bridge that cannot
// exist, which they refuse without a trace. The records are the rest of the bridge's name.
const enrolPrefix = "\x00"

func (e Enrol) asIngest() Ingest {
	return Ingest{Bridge: string(member.Table{Records: e.Records}.AppendTo([]byte(enrolPrefix)))}
}

// readIngestOrEnrol reads an entry of the kind that the two share.
func readIngestOrEnrol(r *record.Reader) Entry {
	e := readIngest(r)
	table, ok := strings.CutPrefix(e.Bridge, enrolPrefix)
	if !ok {
		return e
	}
	inner := record.Reader{Rest: []byte(table)}
	records := member.ReadTable(&inner).Records
	r.Damaged = r.Damaged || inner.Damaged
	return Enrol{Records: records}
}
