package main

import "encoding/json"

// A control is any frame but a message, in either direction.
type control struct {
	Op      string `json:"op"`
	ID      int64  `json:"id"`
	Subject string `json:"subject,omitempty"`
}

// A message has the fields of Tidegate's standard message frame, in its order.
type message struct {
	Op      string          `json:"op"`
	ID      int64           `json:"id"`
	Type    string          `json:"type"`
	Subject string          `json:"subject"`
	QoS     string          `json:"qos"`
	Time    int64           `json:"time"`
	Data    json.RawMessage `json:"data"`
}

// published is the answer to a publish.
type published struct {
	Subject string `json:"subject"`
	QoS     string `json:"qos"`
}

// encode panics on a message whose data is not JSON; nothing else can fail.
func encode[T control | message | published](v T) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}
