package bridge

import (
	"math"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// The headers that a sink sends of its own. No name with their prefix passes between a message and a broker, in either direction.
const (
	ownPrefix = "tidegate-"

	IDHeader     = ownPrefix + "message-id" // [push.Delivery.MessageID], for the receiver
	EchoHeader   = ownPrefix + "echo"       // [Echo], for a source
	FromHeader   = ownPrefix + "from"
	appendHeader = ownPrefix + "append"
)

// A Header is one of a broker's message, or of a request.
type Header struct{ Name, Value string }

func (h Header) isOwn() bool {
	return strings.HasPrefix(strings.ToLower(h.Name), ownPrefix)
}

func (h Header) isTraceContext() bool {
	return strings.EqualFold(h.Name, "traceparent") || strings.EqualFold(h.Name, "tracestate")
}

// A Carrier says which headers a protocol takes. The others are left out, so that none can fail a delivery.
type Carrier struct {
	Takes func(Header) bool // as it is, and without acting on it
	Room  int               // bytes for a publisher's headers; zero for no limit
}

// headerOverhead is the most that a protocol spends on a header, besides its name and value.
const headerOverhead = 6

// Headers returns all that go with d to the place with the given [Record.Origin]: Tidegate's own, and then the publisher's.
func (c Carrier) Headers(d *push.Delivery, origin string) []Header {
	return c.AppendEnvelope([]Header{{IDHeader, d.MessageID()}, {EchoHeader, Echo(d, origin)}}, d.Envelope())
}

// AppendEnvelope appends the headers that say who sent a message and whether it is a piece of text, and then the publisher's.
func (c Carrier) AppendEnvelope(headers []Header, envelope push.Envelope) []Header {
	from := Header{FromHeader, envelope.From}
	if from.Value != "" && c.Takes(from) {
		headers = append(headers, from)
	}
	if envelope.Append {
		headers = append(headers, Header{appendHeader, "true"})
	}
	return append(headers, c.Select(envelope.Headers)...)
}

// Select returns those of a publisher's headers that c carries, in their order.
func (c Carrier) Select(given message.Headers) []Header {
	if given == "" {
		return nil
	}
	var headers []Header
	for name, value := range given.All() {
		h := Header{name, value}
		if !h.isOwn() && c.Takes(h) {
			headers = append(headers, h)
		}
	}
	if c.Room == 0 {
		return headers
	}
	return fit(headers, c.Room, func(h Header) int { return len(h.Name) + len(h.Value) + headerOverhead })
}

// MessageHeaders returns what a message can hold of a broker's headers, and takes over the slice. Of those with
// one name, the last counts. It leaves out Tidegate's own, those that are not text, and those that find no room.
func MessageHeaders(headers []Header) message.Headers {
	headers = slices.DeleteFunc(headers, Header.isOwn)
	if len(headers) == 0 {
		return ""
	}
	seen := make(map[string]bool, min(len(headers), message.MaxHeaders))
	slices.Reverse(headers)
	headers = slices.DeleteFunc(headers, func(h Header) bool {
		repeated := seen[h.Name]
		seen[h.Name] = true
		return repeated
	})
	slices.Reverse(headers)

	all, _ := encode(fit(headers, message.MaxHeadersBytes-len("}"), func(h Header) int { // each has passed, and so has their size
		alone, err := encode([]Header{h})
		if err != nil {
			return math.MaxInt
		}
		return len(alone) - len("}")
	}))
	return all
}

func encode(headers []Header) (message.Headers, error) {
	return message.NewHeaders(func(yield func(name, value string) bool) {
		for _, h := range headers {
			if !yield(h.Name, h.Value) {
				return
			}
		}
	})
}

// fit returns the headers that find room, in their order, and no more than a message may have.
// The trace context gets its room first, and then the others as they come.
func fit(headers []Header, room int, size func(Header) int) []Header {
	var chosen []int
	for _, tracing := range [...]bool{true, false} {
		for i, h := range headers {
			if h.isTraceContext() != tracing || len(chosen) == message.MaxHeaders {
				continue
			}
			bytes := size(h)
			if bytes <= room {
				chosen, room = append(chosen, i), room-bytes
			}
		}
	}
	slices.Sort(chosen)
	kept := make([]Header, len(chosen))
	for at, i := range chosen {
		kept[at] = headers[i]
	}
	return kept
}
