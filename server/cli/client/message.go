package client

import "encoding/json"

// A Message is one that the server sent, in a frame or in a page of history.
type Message struct {
	Type     string          `json:"type"` // empty in history
	Subject  string          `json:"subject"`
	Seq      uint64          `json:"seq"` // zero for a standard message
	Time     int64           `json:"time"`
	Data     json.RawMessage `json:"data"`
	Bytes    []byte          `json:"data_base64"`
	Retained *bool           `json:"retained"`
	Deleted  bool            `json:"deleted"`
	From     string          `json:"from"`
	Headers  json.RawMessage `json:"headers"`
	Append   bool            `json:"append"`

	// JSON is the whole object as it came, less what only addressed its frame.
	JSON []byte `json:"-"`
}

// UnmarshalJSON fills in m, and keeps the object in m.JSON.
func (m *Message) UnmarshalJSON(value []byte) error {
	type fields Message
	return keepObject(value, &m.JSON, (*fields)(m), "op", "id")
}
