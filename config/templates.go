package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/placeholder"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Template gives each user a consumer, with [UserPlaceholder] filled in. Its JSON is the body
// that would define one, so the API's rules, defaults and errors apply to it.
type Template struct {
	Name     string            `config:"name" json:"-"`
	Subject  subject.Pattern   `config:"subject" json:"-"`
	Subjects []subject.Pattern `config:"subjects" json:"subjects"`

	Start        string           `config:"start" json:"start,omitzero"`
	AckTimeoutMS json.Number      `config:"ack_timeout_ms" json:"ack_timeout_ms,omitzero"`
	MaxAttempts  json.Number      `config:"max_attempts" json:"max_attempts,omitzero"`
	Backoff      *TemplateBackoff `config:"backoff" json:"backoff,omitzero"`
	MaxInFlight  json.Number      `config:"max_in_flight" json:"max_in_flight,omitzero"`
	Ordered      *bool            `config:"ordered" json:"ordered,omitzero"`
	Exclusive    bool             `config:"exclusive" json:"exclusive,omitzero"`
	Priority     message.Priority `config:"priority" json:"priority,omitzero"`
	ByPriority   bool             `config:"by_priority" json:"by_priority,omitzero"`
	MaxBytes     Bytes            `config:"max_bytes" json:"max_bytes,omitzero"`
	WhenFull     string           `config:"when_full" json:"when_full,omitzero"`
	MaxAge       string           `config:"max_age" json:"max_age,omitzero"`
	Webhook      *TemplateWebhook `config:"webhook" json:"webhook,omitzero"`
	Bridge       *TemplateBridge  `config:"bridge" json:"bridge,omitzero"`
}

// TemplateBackoff is a template's backoff.
type TemplateBackoff struct {
	InitialMS json.Number `config:"initial_ms" json:"initial_ms,omitzero"`
	MaxMS     json.Number `config:"max_ms" json:"max_ms,omitzero"`
}

// TemplateWebhook is a template's webhook.
type TemplateWebhook struct {
	URL    string `config:"url" json:"url"`
	Secret string `config:"secret" json:"secret,omitzero"`
}

// TemplateBridge is a template's bridge.
type TemplateBridge struct {
	Name     string `config:"name" json:"name"`
	Topic    string `config:"topic" json:"topic,omitzero"`
	Exchange string `config:"exchange" json:"exchange,omitzero"`
}

// Expand returns the settings of a user's consumer. The user is given as its [grant.Segment].
func (t Template) Expand(user string) (consume.Settings, error) {
	fill := func(text string) string { return strings.ReplaceAll(text, UserPlaceholder, user) }
	patterns := t.Subjects
	if t.Subject != "" {
		patterns = []subject.Pattern{t.Subject}
	}
	t.Subjects = []subject.Pattern{}
	for _, p := range patterns {
		t.Subjects = append(t.Subjects, subject.Pattern(fill(string(p))))
	}
	body, err := json.Marshal(t)
	if err != nil {
		return consume.Settings{}, err
	}
	s, err := wire.ParseSettings(fill(t.Name), body)
	s.Template = t.Name
	return s, err
}

// Templates never have a name in common.
type Templates []Template

// For returns the template that could make the named consumer, or nil, and the [grant.Segment] of its user.
func (ts Templates) For(name string) (_ *Template, user string) {
	for i := range ts {
		before, after, _ := strings.Cut(ts[i].Name, UserPlaceholder)
		user, begins := strings.CutPrefix(name, before)
		user, ends := strings.CutSuffix(user, after)
		if begins && ends && grant.IsSegment(user) {
			return &ts[i], user
		}
	}
	return nil, ""
}

// Hash is the same for lists that make the same consumers, in every version.
func (ts Templates) Hash() string {
	if len(ts) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, t := range ts {
		s, _ := t.Expand(UserPlaceholder) // they are valid
		hash.Write(entry.AppendSettings(nil, s))
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func (f *faults) addTemplates(c Config) {
	for i, t := range c.Templates {
		key := fmt.Sprintf("consumer_templates[%d]", i)
		f.add(key+".name", checkTemplateName(t.Name, c.Templates[:i]))
		s, err := t.Expand("user")
		switch {
		case t.Subject != "" && t.Subjects != nil:
			f.add(key, errors.New("it has both subject and subjects; give one"))
		case t.MaxAge == "":
			f.add(key+".max_age", errors.New("it is missing; say how long a message waits for a device that is away, such as 7d"))
		case strings.ContainsAny(fmt.Sprint(s.Subjects), "{}"):
			f.add(key, fmt.Errorf("a pattern has braces; the only placeholder is %s", UserPlaceholder))
		case err != nil:
			f.add(key, err)
		case s.WhenFull != consume.Drop:
			f.add(key+".when_full", errors.New("one absent device would make publishes to the others fail; leave it out"))
		}
		if _, known := c.Bridge(s.Bridge.Name); s.Bridge.Name != "" && !known {
			f.add(key+".bridge", fmt.Errorf("no bridge is named %.80q; add it to bridges", s.Bridge.Name))
		}
		f.add(key+".webhook", cmp.Or(placeholder.Check(s.Webhook.Secret), placeholder.CheckURL(s.Webhook.URL)))
	}
}

// checkTemplateName refuses names that could be the same for two users, one of whom would get the other's messages.
func checkTemplateName(name string, earlier Templates) error {
	if strings.Count(name, UserPlaceholder) != 1 {
		return fmt.Errorf("%.80q must have %s once; write it like dev-%[2]s", name, UserPlaceholder)
	}
	before, after, _ := strings.Cut(name, UserPlaceholder)
	clash := slices.IndexFunc(earlier, func(t Template) bool {
		b, a, _ := strings.Cut(t.Name, UserPlaceholder)
		return (strings.HasPrefix(b, before) || strings.HasPrefix(before, b)) && (strings.HasSuffix(a, after) || strings.HasSuffix(after, a))
	})
	if clash >= 0 {
		return fmt.Errorf("%q and %q could give two users the same name; let each begin in its own way", earlier[clash].Name, name)
	}
	return nil
}

// redacted returns them without their webhooks' secrets.
func (ts Templates) redacted() Templates {
	ts = slices.Clone(ts)
	for i, t := range ts {
		if t.Webhook != nil {
			ts[i].Webhook = &TemplateWebhook{URL: withoutUsers([]string{t.Webhook.URL})[0]}
			if t.Webhook.Secret != "" {
				ts[i].Webhook.Secret = redacted
			}
		}
	}
	return ts
}
