package push

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Envelope is the fields that few messages have, and that an [Encoded] holds only as JSON.
type Envelope struct {
	ReplyTo subject.Subject
	From    string
	Headers message.Headers
	Append  bool
}

// From is that of [Encoded.Envelope], and quick if there is none.
func (e *Encoded) From() string {
	if !e.signed {
		return ""
	}
	return e.Envelope().From
}

// Envelope returns that of e. A stub must not be asked.
func (e *Encoded) Envelope() Envelope {
	if !e.enveloped {
		return Envelope{}
	}
	head := e.json[e.restAt()+len(",") : e.data]
	var fields struct {
		ReplyTo string         `json:"reply_to"`
		From    string         `json:"from"`
		Headers jsontext.Value `json:"headers"`
		Append  bool           `json:"append"`
	}
	_ = json.Unmarshal(slices.Concat([]byte("{"), head, []byte("}")), &fields) // Encode wrote it
	return Envelope{ReplyTo: subject.Subject(fields.ReplyTo), From: fields.From, Headers: message.Headers(fields.Headers), Append: fields.Append}
}
