package load

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const (
	publishPath   = "/v1/publish"
	messagePrefix = `{"op":"message",`
)

// The requests below take subjects, names and tokens that need no escaping.

// Tidegate is Tidegate's protocol, of which the peers Bun and plain speak a part.
type Tidegate struct{}

func (Tidegate) socketPath() string { return "/v1/ws" }

// A client that resumes sends connect first, as the SDK does and centrifuge's clients must.
func (Tidegate) subscribe(id int, subject, cursor string) []byte {
	if cursor == "" {
		return clientFrame(opText, subscribeRequest(id, subject))
	}
	request := fmt.Appendf(nil, `{"op":"subscribe","id":%d,"subject":"%s","cursor":%q}`, id, subject, cursor)
	return appendClientFrame(clientFrame(opText, []byte(`{"op":"connect"}`)), opText, request)
}

func (Tidegate) unsubscribe(id int, _ string) []byte {
	return clientFrame(opText, unsubscribeRequest(id))
}

func (Tidegate) read(text []byte, _ *[]byte, to listener) error {
	if len(text) > len(messagePrefix) && string(text[:len(messagePrefix)]) == messagePrefix {
		return to.deliver(text[:len(text)-len("}")]) // the data is the last field
	}
	switch { // decoding these would slow a storm of clients
	case bytes.HasPrefix(text, []byte(`{"op":"connected",`)), bytes.HasPrefix(text, []byte(`{"op":"subscribed",`)):
		return nil
	case bytes.HasPrefix(text, []byte(`{"op":"synced",`)):
		return to.hear(synced)
	}
	event, _, err := parseEvent(text)
	if err != nil {
		return err
	}
	return to.hear(event)
}

func subscribeRequest(id int, subject string) []byte {
	return fmt.Appendf(nil, `{"op":"subscribe","id":%d,"subject":"%s"}`, id, subject)
}

func unsubscribeRequest(id int) []byte {
	return fmt.Appendf(nil, `{"op":"unsubscribe","id":%d}`, id)
}

func replayRequest(pattern, cursor string) []byte {
	return fmt.Appendf(nil, `{"op":"subscribe","id":1,"subject":"%s","cursor":%q,"snapshot":"none"}`, pattern, cursor)
}

// laneRequest leaves an empty priority to the server's default.
func laneRequest(id int, subject, priority string) []byte {
	b := fmt.Appendf(nil, `{"op":"subscribe","id":%d,"subject":"%s","snapshot":"none"`, id, subject)
	if priority != "" {
		b = fmt.Appendf(b, `,"priority":"%s"`, priority)
	}
	return append(b, '}')
}

func connectRequest(token string) []byte {
	return fmt.Appendf(nil, `{"op":"connect","token":"%s"}`, token)
}

func consumeRequest(consumer string) []byte {
	return fmt.Appendf(nil, `{"op":"consume","id":1,"consumer":"%s"}`, consumer)
}

// appendAck takes the receipt as JSON.
func appendAck(b, receipt []byte) []byte {
	return fmt.Appendf(b, `{"op":"ack","id":1,"receipt":%s}`, receipt)
}

// appendAckWithOutput also publishes a message, and asks for an answer.
func appendAckWithOutput(b, receipt []byte, subject string, output Stamp) []byte {
	b = fmt.Appendf(b, `{"op":"ack","id":1,"ref":%d,"receipt":%s,"publish":[{"subject":"%s","data":`, output.Counter+1, receipt, subject)
	return append(output.appendData(b), "}]}"...)
}

// appendBatch appends the JSON Lines of the batch that starts with the given
// stamp. Each publisher goes round the subjects from a place of its own.
func appendBatch(b []byte, batch Batch, head string, s Stamp) []byte {
	for range batch.Size {
		b = batch.appendSubject(append(b, `{"subject":"`...), batch.SubjectNumber(s))
		b = append(append(b, `","qos":"`...), batch.QoS...)
		if batch.Keys {
			b = fmt.Appendf(b, `","idempotency_key":"%d-%d`, s.Publisher, s.Counter)
		}
		b = s.appendAfter(append(b, `","data":`...), head)
		b = append(append(b, batch.Options...), "}\n"...)
		s.Counter++
	}
	return b
}

// published returns how many messages of a batch the answer shows to be new.
func published(answer []byte) int {
	return bytes.Count(answer, []byte(`"duplicate":false`))
}

// parseEvent returns what a text frame means and, if it is a message, its
// stamp. A frame that tells of a loss or a refusal is an error.
func parseEvent(text []byte) (event, Stamp, error) {
	// The data is the last field of a message, before the closing brace.
	if bytes.HasPrefix(text, []byte(messagePrefix)) {
		if stamp, ok := parseStamp(text[:len(text)-len("}")], dataHead); ok {
			return delivered, stamp, nil
		}
	}

	var frame struct {
		Op        string `json:"op"`
		Duplicate bool   `json:"duplicate"`
	}
	if err := json.Unmarshal(text, &frame); err != nil {
		return ignored, Stamp{}, fmt.Errorf("frame %#q: %w", text, err)
	}
	switch frame.Op {
	case "subscribed":
		return subscribed, Stamp{}, nil
	case "ok":
		if frame.Duplicate {
			return ignored, Stamp{}, fmt.Errorf("a first ack was taken for a repeat: %#q", text)
		}
		return settled, Stamp{}, nil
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

// parseReceipt returns the receipt of a consumed message as JSON, within text.
func parseReceipt(text []byte) ([]byte, error) {
	_, rest, _ := bytes.Cut(text, []byte(`"receipt":`))
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return rest[:i+1], nil
		}
	}
	return nil, fmt.Errorf("message %#q has no receipt", text)
}

// parseLaneEvent is parseEvent for a slow link, which has several subscriptions,
// data of any size, and time to decode. It also returns the frame's id.
// "behind" is no fault here: guaranteed messages still have to come, all of them.
func parseLaneEvent(text []byte) (event, int, Stamp, error) {
	var frame struct {
		Op   string `json:"op"`
		ID   int    `json:"id"`
		Data struct {
			Stamp string `json:"stamp"`
		} `json:"data"`
	}
	if err := json.Unmarshal(text, &frame); err != nil {
		return ignored, 0, Stamp{}, fmt.Errorf("frame %#q: %w", text, err)
	}
	switch frame.Op {
	case "behind":
		return ignored, frame.ID, Stamp{}, nil
	case "message":
		stamp, err := ParseData([]byte(dataHead + frame.Data.Stamp + dataTail))
		return delivered, frame.ID, stamp, err
	}
	event, _, err := parseEvent(text)
	return event, frame.ID, Stamp{}, err
}
