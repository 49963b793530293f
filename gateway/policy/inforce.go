package policy

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/subject"
)

// unknownFor is how long a member of the first level, which does not tell its policy, is
// waited for after it was last heard. While it runs, it enforces retention itself.
const unknownFor = 10 * time.Minute

// InForce is what the members' policies come to on one node. It is never changed.
type InForce struct {
	// Each is the greatest that any member has.
	MaxAge, KeyWindow, ReportAge, StreamAge      time.Duration
	MaxBytes, KeyBytes, ReportBytes, StreamBytes int64

	LongestAge time.Duration // of any message: MaxAge, or that of a budget
	Budgets    Budgets       // this node's, with the widest limits that any member has; ask For about ages

	own          Policy
	others       []Policy // distinct, and not the same as own
	agreed       *Policy  // nil if it is the same as own, or if there is none
	unknownUntil int64
}

// Combine returns the policy in force on a node that has own, in a cluster with the given members.
func Combine(own Policy, table member.Table) *InForce {
	f, ownText := &InForce{own: own}, own.Encode()
	if agreed, ok := decode(table.Agreed); ok && table.Agreed != ownText {
		f.agreed = &agreed
	}
	var texts []string
	for _, m := range table.Members() {
		switch m.Policy {
		case "":
			f.unknownUntil = max(f.unknownUntil, m.Time+unknownFor.Milliseconds())
		case ownText:
		default:
			texts = append(texts, m.Policy)
		}
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		if p, ok := decode(text); ok {
			f.others = append(f.others, p)
		}
	}
	for _, p := range f.all() {
		f.MaxAge, f.KeyWindow, f.StreamAge = max(f.MaxAge, p.MaxAge), max(f.KeyWindow, p.KeyWindow), max(f.StreamAge, p.StreamAge)
		f.MaxBytes, f.KeyBytes, f.StreamBytes = max(f.MaxBytes, p.MaxBytes), max(f.KeyBytes, p.KeyBytes), max(f.StreamBytes, p.StreamBytes)
		f.ReportAge, f.ReportBytes = max(f.ReportAge, p.ReportAge), max(f.ReportBytes, p.ReportBytes)
		f.LongestAge = max(f.LongestAge, p.MaxAge)
		for _, b := range p.Budgets {
			f.LongestAge = max(f.LongestAge, b.MaxAge)
		}
	}
	f.Budgets = own.Budgets
	for _, p := range f.others {
		f.Budgets = f.Budgets.widened(p.Budgets)
	}
	return f
}

func (f *InForce) all() []Policy {
	return append([]Policy{f.own}, f.others...)
}

// Known reports whether every member has told its policy. Until then, this node removes nothing.
func (f *InForce) Known() bool {
	return f.unknownUntil == 0 || f.unknownUntil < clock.Millis()
}

// AgreesOnTemplates reports whether all members have the consumer_templates with the given hash.
func (f *InForce) AgreesOnTemplates(hash string) bool {
	return f.own.Templates == hash && !slices.ContainsFunc(f.others, func(p Policy) bool { return p.Templates != hash })
}

// For returns what applies to a subject. Its limits are the widest that any member has for it.
// A message is standard or unretained by default only if this node's rules and those that all
// members last agreed on both say so. The widest would not do for these two, or one node
// without the rules would turn everyone's commands into snapshots.
func (f *InForce) For(name subject.Subject) Rule {
	r := f.own.rule(name)
	for i := range f.others {
		other := f.others[i].rule(name)
		r.MaxAge = max(r.MaxAge, other.MaxAge)
		r.MaxMessages, r.SnapshotTTL = wider(r.MaxMessages, other.MaxMessages), wider(r.SnapshotTTL, other.SnapshotTTL)
	}
	if f.agreed != nil {
		agreed := f.agreed.rule(name)
		r.Standard, r.Unretained = r.Standard && agreed.Standard, r.Unretained && agreed.Unretained
	}
	if r.MaxMessages != 0 && !f.Known() {
		r.MaxMessages = 0
	}
	return r
}

// Sender reports whether a subject's messages say who sent them. They do if any member has it so.
func (f *InForce) Sender(name subject.Subject) bool {
	for i := range f.others {
		if f.others[i].Sender.On(name) {
			return true
		}
	}
	return f.own.Sender.On(name)
}

// Watchers reports whether the subscriptions to a pattern are counted. They are if any member has it so.
func (f *InForce) Watchers(p subject.Pattern) bool {
	for i := range f.others {
		if f.others[i].Watchers.OnForAny(p) {
			return true
		}
	}
	return f.own.Watchers.OnForAny(p)
}

// HistoryAge returns how long a subject's messages are kept if no rule shortens that.
func (f *InForce) HistoryAge(name subject.Subject) time.Duration {
	age := f.own.historyAge(name)
	for i := range f.others {
		age = max(age, f.others[i].historyAge(name))
	}
	return age
}

// wider returns the greater of two limits, of which zero is none.
func wider[N ~uint64 | ~int64](a, b N) N {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// Ages returns each age below LongestAge that [InForce.For] can give.
func (f *InForce) Ages() []time.Duration {
	var ages []time.Duration
	for _, p := range f.all() {
		ages = append(ages, p.MaxAge)
		if len(p.Watchers) > 0 {
			ages = append(ages, watchersAge)
		}
		for _, r := range p.Rules {
			ages = append(ages, r.MaxAge)
		}
		for _, b := range p.Budgets {
			ages = append(ages, b.MaxAge)
		}
	}
	slices.Sort(ages)
	return slices.DeleteFunc(slices.Compact(ages), func(age time.Duration) bool { return age == 0 || age >= f.LongestAge })
}

// SnapshotTTLs returns each TTL that [InForce.For] can give, with patterns that select all its subjects and their retained messages.
func (f *InForce) SnapshotTTLs() map[time.Duration]subject.Set {
	ttls := map[time.Duration]subject.Set{}
	for _, p := range f.all() {
		for _, r := range p.Rules {
			if r.SnapshotTTL != 0 {
				ttls[r.SnapshotTTL] = subject.NewSet(slices.Concat(ttls[r.SnapshotTTL], subject.Set{r.Match}, subject.Set{r.Match}.Retained())...)
			}
		}
	}
	return ttls
}

// KeepsMoreThan reports whether f may keep something that other does not. It compares
// rules and budgets only as a whole, so it may say so of two lists that come to the same.
func (f *InForce) KeepsMoreThan(other *InForce) bool {
	if f.MaxBytes > other.MaxBytes {
		return true
	}
	remaining := other.all()
	return slices.ContainsFunc(f.all(), func(p Policy) bool {
		return !slices.ContainsFunc(remaining, func(q Policy) bool {
			return q.MaxAge >= p.MaxAge && (len(q.Rules) == 0 || slices.Equal(p.Rules, q.Rules)) && slices.Equal(p.Budgets, q.Budgets)
		})
	})
}
