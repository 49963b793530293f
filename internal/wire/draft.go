package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// Bounds of a publish that are not settings.
const (
	MaxBatchMessages = 10_000
	maxSupersedes    = 64
	maxKeyLength     = 256       // in characters, which a schema can count
	maxInteger       = 1<<53 - 1 // what JavaScript can count to
)

var draftOptions = setters[message.Draft]{
	"qos": func(d *message.Draft, f field) error {
		word, err := f.choice(string(message.Guaranteed), string(message.Standard))
		d.QoS = message.QoS(word)
		return err
	},
	"retained": func(d *message.Draft, f field) error {
		retained, err := f.boolean()
		d.Retained = &retained
		return err
	},
	"deleted": func(d *message.Draft, f field) (err error) {
		d.Deleted, err = f.boolean()
		return err
	},
	"append": func(d *message.Draft, f field) (err error) {
		d.Append, err = f.boolean()
		return err
	},
	"ephemeral": func(d *message.Draft, f field) (err error) {
		d.Ephemeral, err = f.boolean()
		return err
	},
	"if_seq": func(d *message.Draft, f field) error {
		d.IfSeq = new(uint64)
		return f.seq(d.IfSeq, 0)
	},
	"headers":    func(d *message.Draft, f field) error { return f.headers(&d.Headers) },
	"reply_to":   func(d *message.Draft, f field) error { return f.text(&d.ReplyTo) },
	"expires_at": func(d *message.Draft, f field) error { return f.time(&d.ExpiresAt) },
	"deliver_at": func(d *message.Draft, f field) error {
		err := f.time(&d.DeliverAt)
		if at := float64(d.DeliverAt); err == nil && at >= 1e9 && UnitOfDate(at) == "seconds" { // it would be due at once
			return f.wrongUnit(at)
		}
		return err
	},
	"delay_ms": func(d *message.Draft, f field) (err error) {
		d.DelayMS, err = f.integer(0, message.MaxDelayMS)
		return err
	},
	"supersedes": setSupersedes,
	"idempotency_key": func(d *message.Draft, f field) error {
		if err := f.text(&d.Key); err != nil {
			return err
		}
		return CheckKey(d.Key)
	},
	"idempotency_ttl_ms": func(d *message.Draft, f field) (err error) {
		d.KeyTTL, err = f.integer(1, maxInteger)
		return err
	},
}

var draftFields = draftOptions.with(setters[message.Draft]{
	"subject": func(d *message.Draft, f field) error { return f.text(&d.Subject) },
	"data": func(d *message.Draft, f field) error {
		return cmp.Or(CheckDepth(f.value, MaxDepth), setData(d, compact(f.value), false))
	},
	"data_base64": setBase64,
})

// setSupersedes takes a list of patterns. A query may give a single one as it is.
func setSupersedes(d *message.Draft, f field) (err error) {
	var list push.Subscribe
	if f.query && f.value[0] != '[' {
		err = setPatterns(&list, f)
	} else {
		err = setPatternList(&list, f)
	}
	if i := slices.IndexFunc(list.Patterns, func(p subject.Pattern) bool { return strings.Contains(string(p), ",/") }); i >= 0 {
		return fault.Errorf(fault.BadRequest,
			`"supersedes" has %q, which looks like patterns joined by a comma; give a JSON list, or write * for a segment that does end in a comma`, list.Patterns[i])
	}
	if len(list.Patterns) > maxSupersedes {
		return fault.Errorf(fault.TooLarge, `"supersedes" has more than %d patterns; use wildcards`, maxSupersedes)
	}
	if len(list.Patterns) > 0 {
		d.Supersedes = list.Patterns
	}
	return err
}

func setBase64(d *message.Draft, f field) error {
	var text string
	if err := f.text(&text); err != nil {
		return err
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return fault.Errorf(fault.BadRequest, `"data_base64" is not base64: %v; use the standard alphabet, with + and /`, err)
	}
	return setData(d, data, true)
}

func setData(d *message.Draft, data []byte, binary bool) error {
	if d.Data != nil {
		return fault.Errorf(fault.BadRequest, `the message has both "data" and "data_base64"; give one`)
	}
	d.Data, d.Binary = data, binary
	return nil
}

// CheckKey returns an error unless key can be an idempotency key.
func CheckKey(key string) error {
	length := utf8.RuneCountInString(key)
	if length > maxKeyLength {
		return fault.Errorf(fault.BadRequest, "the idempotency key is %d characters long; the limit is %d", length, maxKeyLength)
	}
	return nil
}

// ParseDraftOptions reads the query of a single publish over HTTP.
func ParseDraftOptions(query string) (message.Draft, error) {
	var d message.Draft
	err := draftOptions.applyQuery(&d, query)
	return d, err
}

func setDraft(d *message.Draft, fields []field) error {
	if err := draftFields.apply(d, fields); err != nil {
		return err
	}
	if d.Data == nil && !d.Deleted {
		return fault.Errorf(fault.BadRequest, `the message has no data; give "data", "data_base64" or "deleted":true`)
	}
	return nil
}

// ParseBatch reads one message object, an array of them, or JSON Lines.
// The drafts may share memory with text, which must be UTF-8.
func ParseBatch(text []byte) ([]message.Draft, error) {
	s := newScanner(text)
	defer s.release()

	drafts := make([]message.Draft, 0, min(bytes.Count(text, []byte(`"subject"`)), MaxBatchMessages)) // a guess
	fields := make([]field, 0, 4)
	next := func() (err error) {
		index := len(drafts)
		if index == MaxBatchMessages {
			return fault.Errorf(fault.TooLarge, "the batch has more than %d messages; split it", MaxBatchMessages)
		}
		drafts = append(drafts, message.Draft{})
		if fields, err = s.object(fields[:0], `{"subject":"/a","data":1}`); err == nil {
			err = setDraft(&drafts[index], fields)
		}
		if err != nil {
			return fault.AtIndex(index, err)
		}
		return nil
	}

	var err error
	if s.PeekKind() == '[' {
		if err = s.each(']', next); err == nil {
			err = s.end()
		}
	}
	for err == nil && s.more() {
		err = next()
	}
	if err == nil && len(drafts) == 0 {
		err = fault.Errorf(fault.BadRequest, "the batch is empty; give at least one message")
	}
	return drafts, err
}

// KeyBatch gives each draft without an idempotency key one made of key and its index.
func KeyBatch(drafts []message.Draft, key string) {
	for i := range drafts {
		if drafts[i].Key == "" {
			// UTF-8 never has this byte, so no key given in a message collides.
			drafts[i].Key = key + "\xff" + strconv.Itoa(i)
		}
	}
}
