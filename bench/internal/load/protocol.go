package load

import (
	"encoding/json"
	"fmt"
)

const (
	socketPath         = "/v1/ws"
	unsubscribeRequest = `{"op":"unsubscribe","id":1}`
	messagePrefix      = `{"op":"message",`
)

// subscribeRequest and publishPath take a subject that needs no escaping.
func subscribeRequest(subject string) []byte {
	return fmt.Appendf(nil, `{"op":"subscribe","id":1,"subject":"%s"}`, subject)
}

func publishPath(subject, qos string) string {
	return "/v1/publish" + subject + "?qos=" + qos
}

// An event is what a text frame means to a subscriber.
type event int

const (
	ignored event = iota
	delivered
	synced
	unsubscribed
)

// parseEvent returns what a text frame means and, if it is a message, its
// stamp. A frame that tells of a loss or a refusal is an error.
func parseEvent(text []byte) (event, Stamp, error) {
	// The data is the last field of a message, before the closing brace.
	if end := len(text) - 1; end >= DataBytes && string(text[:len(messagePrefix)]) == messagePrefix {
		if stamp, ok := parseStamp((*[DataBytes]byte)(text[end-DataBytes:])); ok {
			return delivered, stamp, nil
		}
	}

	var frame struct {
		Op string `json:"op"`
	}
	if err := json.Unmarshal(text, &frame); err != nil {
		return ignored, Stamp{}, fmt.Errorf("frame %#q: %w", text, err)
	}
	switch frame.Op {
	case "synced":
		return synced, Stamp{}, nil
	case "unsubscribed":
		return unsubscribed, Stamp{}, nil
	case "message":
		return ignored, Stamp{}, fmt.Errorf("message %#q must start with its op and end with the data as published", text)
	case "behind", "resync", "error":
		return ignored, Stamp{}, fmt.Errorf("the server sent %#q", text)
	}
	return ignored, Stamp{}, nil
}
