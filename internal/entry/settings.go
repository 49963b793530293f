package entry

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// storedSettings is the form of a consumer's settings in the store and in a cluster's stream.
// It is apart from the API's, so that either can change without the other.
type storedSettings struct {
	Name         string           `json:"name"`
	Subject      subject.Pattern  `json:"subject,omitzero"`
	Start        string           `json:"start"`
	AckTimeoutMS int64            `json:"ack_timeout_ms"`
	MaxAttempts  uint64           `json:"max_attempts"`
	Backoff      storedBackoff    `json:"backoff"`
	MaxInFlight  int              `json:"max_in_flight"`
	Ordered      bool             `json:"ordered"`
	Exclusive    bool             `json:"exclusive"`
	Priority     message.Priority `json:"priority,omitzero"`
	MaxBytes     int64            `json:"max_bytes"`
	Webhook      storedWebhook    `json:"webhook,omitzero"`
	Bridge       storedTarget     `json:"bridge,omitzero"`
	Hold         storedHold       `json:"hold,omitzero"`
	Subjects     subject.Set      `json:"subjects,omitzero"`
	ByPriority   bool             `json:"by_priority,omitzero"`
	Drops        bool             `json:"drops,omitzero"`
	MaxAgeMS     int64            `json:"max_age_ms,omitzero"`
	Template     string           `json:"template,omitzero"`
	Ends         bool             `json:"ends,omitzero"`
}

type storedBackoff struct {
	InitialMS int64 `json:"initial_ms"`
	MaxMS     int64 `json:"max_ms"`
}

type storedWebhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret,omitzero"`
}

type storedTarget struct {
	Name     string `json:"name"`
	Topic    string `json:"topic,omitzero"`
	Exchange string `json:"exchange,omitzero"`
}

type storedHold struct {
	Until int64  `json:"until"`
	Cause string `json:"cause"`
}

// AppendSettings appends a field that holds a consumer's settings.
func AppendSettings(dst []byte, s consume.Settings) []byte {
	text, _ := json.Marshal(storedSettings{ // strings and numbers cannot fail
		s.Name, s.Subject, s.Start, s.AckTimeoutMS, s.MaxAttempts, storedBackoff(s.Backoff), s.MaxInFlight, s.Ordered, s.Exclusive,
		s.Priority, s.MaxBytes, storedWebhook(s.Webhook), storedTarget(s.Bridge), storedHold(s.Hold),
		s.Subjects, s.ByPriority, s.WhenFull == consume.Drop, int64(s.MaxAge), s.Template, s.ForMQTT(),
	}, jsontext.AllowInvalidUTF8(true))
	return record.AppendField(dst, text)
}

// ReadSettings undoes [AppendSettings]. A setting that this version does not know is damage.
func ReadSettings(r *record.Reader) consume.Settings {
	var s storedSettings
	if json.Unmarshal(r.Field(), &s, json.RejectUnknownMembers(true)) != nil {
		r.Damaged = true
	}
	whenFull := consume.Refuse
	if s.Drops {
		whenFull = consume.Drop
	} else if s.Ends {
		whenFull = consume.End
	}
	return consume.Settings{
		Name: s.Name, Subject: s.Subject, Start: s.Start, AckTimeoutMS: s.AckTimeoutMS, MaxAttempts: s.MaxAttempts,
		Backoff: consume.Backoff(s.Backoff), MaxInFlight: s.MaxInFlight, Ordered: s.Ordered, Exclusive: s.Exclusive, Priority: s.Priority,
		MaxBytes: s.MaxBytes, Sink: consume.Sink{Webhook: consume.Webhook(s.Webhook), Bridge: consume.Target(s.Bridge)}, Hold: consume.Hold(s.Hold),
		Subjects: s.Subjects, ByPriority: s.ByPriority, WhenFull: whenFull, MaxAge: consume.Age(s.MaxAgeMS), Template: s.Template,
	}
}
