package entry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// The number that starts an entry names its kind and the version of its layout at once:
// a new layout takes a new number and a new feature level (see [LevelOf]), because a node
// stops at a number that it does not know.
const (
	kindBarrier = 1 + iota
	kindPublish
	kindTrim
	kindTrimSubjects
	kindForgetKeys
	kindForgetSnapshots
	kindDefine
	kindRemove
	kindJoin
	kindLeave
	kindClaim
	kindSettle
	kindDeadLetterAction
	kindLease
	kindIngest
	kindRevoke
	kindPresence
	kindRaise
	kindResumeRetention
	kindForgetRequests
	kindHold
	kindTidy
	kindDefineIf
	kindSettleWithReply
	kindForgetReports
	kindForgetSuperseded
	kindTrimMessages
	kindFoldMarks
	kindSharedPresence
	kindRecheck
	kindErase
	kindEraseStep
	kindRewritten
	kindMQTTConnect
	kindMQTTDisconnect
	kindMQTTChange
	kindMQTTPublish
	kindMQTTRelease
	kindMQTTSweep
	kindMQTTRetained
	kindMQTTExchange
	kindMQTTShare
	kindMQTTOverflow
	kindAcks
)

// Append appends the binary form of e, which is never longer than its Size.
func Append(dst []byte, e Entry) []byte {
	switch e := e.(type) {
	case Barrier:
		return record.AppendUints(dst, kindBarrier)
	case Publish:
		return appendPublish(record.AppendUints(dst, kindPublish), e)
	case Trim:
		return record.AppendUints(dst, kindTrim, e.Through)
	case TrimSubjects:
		return appendSeqs(record.AppendUints(dst, kindTrimSubjects), e.Through)
	case TrimMessages:
		return record.AppendUints(record.AppendUints(dst, kindTrimMessages, uint64(e.MaxBytes), uint64(len(e.Seqs))), e.Seqs...)
	case FoldMarks:
		return e.appendTo(record.AppendUints(dst, kindFoldMarks))
	case ForgetKeys:
		return record.AppendUints(dst, kindForgetKeys, uint64(e.Time), uint64(e.Limit))
	case ForgetSnapshots:
		dst = record.AppendUints(dst, kindForgetSnapshots, uint64(e.ExpiredBy), uint64(len(e.Subjects)))
		for _, name := range e.Subjects {
			dst = record.AppendField(dst, name)
		}
		return dst
	case Define:
		if e.If != Always {
			return AppendSettings(record.AppendUints(dst, kindDefineIf, uint64(e.If)), e.Settings)
		}
		return AppendSettings(record.AppendUints(dst, kindDefine), e.Settings)
	case Remove:
		return record.AppendField(record.AppendUints(dst, kindRemove), e.Name)
	case Hold:
		return record.AppendField(record.AppendField(record.AppendUints(dst, kindHold, e.Consumer, uint64(e.Until)), e.Cause), e.URL)
	case Tidy:
		return record.AppendUints(dst, kindTidy, uint64(e.Time))
	case Join:
		return record.AppendUints(dst, kindJoin, e.Consumer, uint64(e.Time), e.Worker)
	case Leave:
		return record.AppendUints(dst, kindLeave, e.Consumer, uint64(e.Time), e.Worker)
	case Claim:
		dst = record.AppendUints(dst, kindClaim, e.Consumer, uint64(e.Time), uint64(len(e.Workers)))
		for _, w := range e.Workers {
			dst = record.AppendUints(dst, w.ID, uint64(w.Limit))
		}
		return dst
	case Settle:
		if e.Reply != nil {
			return record.AppendField(appendSettle(record.AppendUints(dst, kindSettleWithReply), e), e.Reply)
		}
		return appendSettle(record.AppendUints(dst, kindSettle), e)
	case Acks:
		return appendAcks(record.AppendUints(dst, kindAcks), e)
	case ForgetReports:
		return record.AppendUints(dst, kindForgetReports, uint64(e.Before), uint64(e.MaxBytes))
	case ForgetSuperseded:
		return appendSeqs(record.AppendUints(dst, kindForgetSuperseded), e.Through)
	case DeadLetterAction:
		dst = record.AppendUints(dst, kindDeadLetterAction, e.Consumer, uint64(e.Time), record.Flags(e.Redrive, e.Before > 0), uint64(len(e.Seqs)))
		if e.Before > 0 {
			return record.AppendUints(record.AppendUints(dst, e.Seqs...), e.Before)
		}
		return record.AppendUints(dst, e.Seqs...)
	case Lease:
		return record.AppendUints(record.AppendField(record.AppendUints(dst, kindLease), e.Bridge), e.Holder, uint64(e.Time), uint64(e.Until), record.Flags(e.Alone))
	case Ingest:
		return appendIngest(record.AppendUints(dst, kindIngest), e)
	case Revoke:
		return e.AppendTo(record.AppendUints(dst, kindRevoke))
	case Recheck:
		return appendRecheck(record.AppendUints(dst, kindRecheck), e)
	case Presence:
		return appendPresence(dst, e)
	case Enrol:
		return Append(dst, e.asIngest())
	case Raise:
		return e.Table.AppendTo(record.AppendUints(dst, kindRaise, uint64(e.Level)))
	case Erase:
		return record.AppendPatterns(record.AppendUints(dst, kindErase, uint64(e.Time)), e.Patterns)
	case EraseStep:
		return record.AppendUints(dst, kindEraseStep, uint64(e.Time), uint64(e.Effort), e.Through, e.Position, e.RequestSteps)
	case Rewritten:
		return record.AppendField(record.AppendUints(dst, kindRewritten, e.Through), e.Node)
	case MQTTConnect:
		return e.appendTo(record.AppendUints(dst, kindMQTTConnect))
	case MQTTDisconnect:
		return e.appendTo(record.AppendUints(dst, kindMQTTDisconnect))
	case MQTTChange:
		return e.appendTo(record.AppendUints(dst, kindMQTTChange))
	case MQTTRetained:
		return e.appendTo(record.AppendUints(dst, kindMQTTRetained))
	case MQTTPublish:
		return e.appendTo(record.AppendUints(dst, kindMQTTPublish))
	case MQTTRelease:
		return record.AppendUints(e.Link.appendTo(record.AppendUints(dst, kindMQTTRelease)), uint64(e.ID))
	case MQTTSweep:
		return record.AppendUints(dst, kindMQTTSweep, uint64(e.Time))
	case MQTTExchange:
		return e.appendTo(record.AppendUints(dst, kindMQTTExchange))
	case MQTTShare:
		return record.AppendUints(dst, kindMQTTShare, e.Consumer, uint64(e.Time))
	case MQTTOverflow:
		return e.appendTo(record.AppendUints(dst, kindMQTTOverflow))
	case ResumeRetention:
		return record.AppendUints(dst, kindResumeRetention)
	case ForgetRequests:
		dst = record.AppendUints(dst, kindForgetRequests, uint64(len(e.Requests)))
		for _, r := range e.Requests {
			dst = record.AppendUints(record.AppendField(record.AppendField(dst, r.ReplyTo), r.Subject), r.Seq, uint64(r.Time))
		}
		return dst
	default:
		panic(fmt.Sprintf("%T does not travel", e))
	}
}

func appendSeqs[Name ~string](dst []byte, seqs map[Name]uint64) []byte {
	dst = record.AppendUints(dst, uint64(len(seqs)))
	for _, name := range slices.Sorted(maps.Keys(seqs)) {
		dst = record.AppendUints(record.AppendField(dst, name), seqs[name])
	}
	return dst
}

func readSeqs[Name ~string](r *record.Reader) map[Name]uint64 {
	seqs := map[Name]uint64{}
	for range r.Count() {
		name := Name(r.Subject())
		seqs[name] = r.Uint()
	}
	return seqs
}

// Read undoes [Append]. The entry shares memory with the record.
func Read(r *record.Reader) (e Entry, err error) {
	switch kind := r.Uint(); kind {
	case kindBarrier:
		e = Barrier{}
	case kindPublish:
		e = readPublish(r)
	case kindTrim:
		e = Trim{Through: r.Uint()}
	case kindTrimSubjects:
		e = TrimSubjects{Through: readSeqs[subject.Subject](r)}
	case kindTrimMessages:
		e = TrimMessages{MaxBytes: r.Int(), Seqs: record.List(r, r.Uint)}
	case kindFoldMarks:
		e = readFoldMarks(r)
	case kindForgetKeys:
		e = ForgetKeys{Time: r.Int(), Limit: int(r.Int())}
	case kindForgetSnapshots:
		e = ForgetSnapshots{ExpiredBy: r.Int(), Subjects: record.List(r, r.Subject)}
	case kindDefine:
		e = Define{Settings: ReadSettings(r)}
	case kindDefineIf:
		e = Define{If: Condition(r.Uint()), Settings: ReadSettings(r)}
	case kindSettleWithReply:
		s := readSettle(r)
		s.Reply = r.Field()
		e = s
	case kindAcks:
		e = readAcks(r)
	case kindForgetReports:
		e = ForgetReports{Before: r.Int(), MaxBytes: r.Int()}
	case kindForgetSuperseded:
		e = ForgetSuperseded{Through: readSeqs[subject.Pattern](r)}
	case kindRemove:
		e = Remove{Name: string(r.Field())}
	case kindHold:
		e = Hold{Consumer: r.Uint(), Hold: consume.Hold{Until: r.Int(), Cause: string(r.Field())}, URL: string(r.Field())}
	case kindTidy:
		e = Tidy{Time: r.Int()}
	case kindJoin:
		e = Join{Consumer: r.Uint(), Time: r.Int(), Worker: r.Uint()}
	case kindLeave:
		e = Leave{Consumer: r.Uint(), Time: r.Int(), Worker: r.Uint()}
	case kindClaim:
		e = Claim{Consumer: r.Uint(), Time: r.Int(), Workers: record.List(r, func() Worker { return Worker{ID: r.Uint(), Limit: int(r.Int())} })}
	case kindSettle:
		e = readSettle(r)
	case kindDeadLetterAction:
		v := DeadLetterAction{Consumer: r.Uint(), Time: r.Int()}
		var bounded bool
		r.Flags(&v.Redrive, &bounded)
		v.Seqs = record.List(r, r.Uint)
		if bounded {
			v.Before = r.Uint()
		}
		e = v
	case kindLease:
		l := Lease{Bridge: string(r.Field()), Holder: r.Uint(), Time: r.Int(), Until: r.Int()}
		r.Flags(&l.Alone)
		e = l
	case kindIngest:
		e = readIngestOrEnrol(r)
	case kindRevoke:
		e = ReadRevoke(r)
	case kindRecheck:
		e = readRecheck(r)
	case kindPresence:
		e = readPresence(r)
	case kindSharedPresence:
		e = readSharedPresence(r)
	case kindRaise:
		e = Raise{Level: member.Level(r.Uint()), Table: member.ReadTable(r)}
	case kindErase:
		e = Erase{Time: r.Int(), Patterns: r.Patterns()}
	case kindEraseStep:
		e = EraseStep{Time: r.Int(), Effort: int(r.Int()), Through: r.Uint(), Position: r.Uint(), RequestSteps: r.Uint()}
	case kindRewritten:
		e = Rewritten{Through: r.Uint(), Node: string(r.Field())}
	case kindMQTTConnect:
		e = readMQTTConnect(r)
	case kindMQTTDisconnect:
		e = readMQTTDisconnect(r)
	case kindMQTTChange:
		e = readMQTTChange(r)
	case kindMQTTRetained:
		e = readMQTTRetained(r)
	case kindMQTTPublish:
		e = readMQTTPublish(r)
	case kindMQTTRelease:
		e = readMQTTRelease(r)
	case kindMQTTSweep:
		e = MQTTSweep{Time: r.Int()}
	case kindMQTTExchange:
		e = readMQTTExchange(r)
	case kindMQTTShare:
		e = MQTTShare{Consumer: r.Uint(), Time: r.Int()}
	case kindMQTTOverflow:
		e = readMQTTOverflow(r)
	case kindResumeRetention:
		e = ResumeRetention{}
	case kindForgetRequests:
		e = ForgetRequests{Requests: record.List(r, func() Request {
			return Request{ReplyTo: r.Subject(), Subject: r.Subject(), Seq: r.Uint(), Time: r.Int()}
		})}
	default:
		return nil, fmt.Errorf("an entry has the unknown kind or version %d", kind)
	}
	if r.Damaged {
		return nil, fmt.Errorf("an entry of the kind %T is damaged, or of an unknown version", e)
	}
	return e, nil
}
