package push

import (
	"bytes"
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// The content types of payloads.
const (
	BytesType = "application/octet-stream"
	TextType  = "text/plain; charset=utf-8"
	JSONType  = "application/json"
)

// MQTT returns what the message is to MQTT's subscribers. Any deletion clears the retained message, and says so.
func (e *Encoded) MQTT() message.MQTTFields {
	if e.mqtt == 0 {
		return message.MQTTFields{QoS: message.MQTT("").QoS(e.Seq), Retain: e.Deleted}
	}
	return message.UnpackMQTT(e.mqtt, e.json[len(e.json):cap(e.json)])
}

// Renamed returns e under another subject. The result is fit only for frames that are not JSON.
func (e *Encoded) Renamed(name subject.Subject) *Encoded {
	renamed := *e
	renamed.Subject = name
	return &renamed
}

// ContentType returns that of the payload. A deletion has none. A stub must not be asked.
func (e *Encoded) ContentType() string {
	switch {
	case e.Deleted:
		return ""
	case e.binary:
		return BytesType
	case e.isText(e.raw()):
		return TextType
	default:
		return JSONType
	}
}

// isText reports whether the payload is the content of a string. Half of a surrogate pair has no UTF-8, and so stays JSON.
func (e *Encoded) isText(data []byte) bool {
	if data[0] != '"' {
		return false
	}
	if f := e.MQTT(); f.Native {
		return f.Text
	}
	if !bytes.Contains(data, []byte(`\ud`)) && !bytes.Contains(data, []byte(`\uD`)) {
		return true
	}
	_, err := jsontext.AppendUnquote(nil, data)
	return err == nil
}

// Payload is [Encoded.AppendPayload] without a copy of what needs no change. Only that of a deletion is nil.
func (e *Encoded) Payload() []byte {
	switch {
	case e.Deleted:
		return nil
	case e.ContentType() == JSONType && len(e.MQTT().Spacing) == 0:
		return e.raw()
	default:
		return e.AppendPayload([]byte{})
	}
}

// AppendPayload appends the data for a protocol that carries bytes. What came by MQTT is as it was sent. Otherwise
// bytes and strings are themselves, and other data is JSON. A stub must not be asked.
func (e *Encoded) AppendPayload(dst []byte) []byte {
	if e.Deleted {
		return dst
	}
	switch data := e.raw(); {
	case e.binary:
		dst, _ = base64.StdEncoding.AppendDecode(dst, data) // Encode wrote it
		return dst
	case data[0] != '"' && e.mqtt&message.MQTTMore == 0: // the usual one
		return append(dst, data...)
	case !e.isText(data):
		return e.MQTT().Spacing.Restore(dst, data)
	case bytes.IndexByte(data, '\\') < 0:
		return append(dst, data[1:len(data)-1]...)
	default:
		dst, _ = jsontext.AppendUnquote(dst, data) // isText has vouched for it
		return dst
	}
}
