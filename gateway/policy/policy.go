// Package policy says what a cluster keeps, and for how long, given the settings of its
// members. Where they differ, whatever any member would keep is kept, so that no node's
// settings can take anything from the others.
package policy

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Policy is those of one node's settings that belong to the cluster. The journal holds it as
// JSON, in which a node passes over the fields of a later level.
type Policy struct {
	MaxAge      time.Duration   `json:"history.max_age"`
	MaxBytes    int64           `json:"history.max_bytes"`
	KeyWindow   time.Duration   `json:"history.idempotency_window"`
	KeyBytes    int64           `json:"history.idempotency_bytes"`
	ReportAge   time.Duration   `json:"history.report_age"`
	ReportBytes int64           `json:"history.report_bytes"`
	Templates   string          `json:"consumer_templates"` // a hash, since they may hold secrets
	Rules       []Rule          `json:"subjects"`
	Sender      config.Switches `json:"subjects[].sender,omitzero"`
	Watchers    config.Switches `json:"subjects[].watchers,omitzero"`
	Budgets     Budgets         `json:"budgets,omitzero"`
	StreamAge   time.Duration   `json:"cluster.max_age"`
	StreamBytes int64           `json:"cluster.max_bytes"`
}

// A Rule is a [config.Rule] without its switches, and without its priority, which concerns only a node's own connections.
type Rule struct {
	Match       subject.Pattern `json:"match"`
	MaxMessages uint64          `json:"max_messages,omitzero"`
	MaxAge      time.Duration   `json:"max_age,omitzero"`
	SnapshotTTL time.Duration   `json:"snapshot_ttl,omitzero"`
	Standard    bool            `json:"standard,omitzero"`   // unless the publisher says otherwise
	Unretained  bool            `json:"unretained,omitzero"` // likewise
}

// Of returns the policy in a node's settings.
func Of(c config.Config) Policy {
	p := Policy{
		MaxAge: c.History.MaxAge, MaxBytes: int64(c.History.MaxBytes),
		KeyWindow: c.History.IdempotencyWindow, KeyBytes: int64(c.History.IdempotencyBytes),
		ReportAge: c.History.ReportAge, ReportBytes: int64(c.History.ReportBytes), Templates: c.Templates.Hash(),
		StreamAge: c.Cluster.MaxAge, StreamBytes: int64(c.Cluster.MaxBytes), Sender: c.Subjects.Sender(), Watchers: c.Subjects.Watchers(),
	}
	for _, r := range c.Subjects {
		p.Rules = append(p.Rules, Rule{
			Match: r.Match, MaxMessages: r.MaxMessages, MaxAge: r.MaxAge, SnapshotTTL: r.SnapshotTTL,
			Standard: r.QoS == message.Standard, Unretained: r.Retained != nil && !*r.Retained,
		})
	}
	for _, b := range c.Budgets {
		p.Budgets = append(p.Budgets, Budget{
			Pattern: b.Pattern(), Segment: b.TenantSegment(),
			MaxAge: b.MaxAge, MaxBytes: int64(b.MaxBytes), MaxSubjects: int64(b.MaxSubjects), PublishRate: int64(b.PublishRate),
		})
	}
	return p
}

// Encode returns the form that the journal holds. Equal policies have the same.
func (p Policy) Encode() string {
	text, _ := json.Marshal(p) // it holds only numbers and text
	return string(text)
}

func decode(text string) (p Policy, ok bool) {
	ok = json.Unmarshal([]byte(text), &p) == nil
	return p, ok
}

// Differences names the settings in which two encoded policies differ, if both are known.
func Differences(a, b string) (settings []string) {
	first, firstKnown := decode(a)
	second, secondKnown := decode(b)
	if !firstKnown || !secondKnown {
		return nil
	}
	for field, value := range reflect.ValueOf(first).Fields() {
		if !reflect.DeepEqual(value.Interface(), reflect.ValueOf(second).FieldByIndex(field.Index).Interface()) {
			settings = append(settings, strings.TrimSuffix(field.Tag.Get("json"), ",omitzero"))
		}
	}
	return settings
}

// watchersAge is the max_age of /$watchers, unless a rule gives one. Any reader can add subjects there, so they must not pile up.
const watchersAge = time.Minute

// rule returns the first that matches name, with the age of the subject's history unless it has a shorter one.
func (p *Policy) rule(name subject.Subject) (found Rule) {
	for _, r := range p.Rules {
		if r.Match.Match(name) {
			found = r
			break
		}
	}
	if found.MaxAge == 0 && name.ShowsWatchers() {
		found.MaxAge = watchersAge
	}
	if age := p.historyAge(name); found.MaxAge == 0 || found.MaxAge > age {
		found.MaxAge = age
	}
	return found
}

// historyAge returns the max_age of a subject's budget, or else history.max_age.
func (p *Policy) historyAge(name subject.Subject) time.Duration {
	if i := p.Budgets.Find(name); i >= 0 && p.Budgets[i].MaxAge != 0 {
		return p.Budgets[i].MaxAge
	}
	return p.MaxAge
}
