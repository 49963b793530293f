package amqp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/bridge"
)

// All of a message's properties must fit into one frame, of at least 4096 bytes, or the broker hangs up.
// This much of it is for the other properties, Tidegate's own headers, and those that the broker adds.
const reservedFrameBytes = 2 << 10

// tableOf returns the headers with which d goes to a place, over a connection with frames of the given size. Zero is any size.
func tableOf(d *push.Delivery, to string, frameBytes int) amqp091.Table {
	carrier := bridge.Carrier{Takes: isInert, Room: cmp.Or(frameBytes, 1<<20) - reservedFrameBytes}
	table := amqp091.Table{}
	for _, h := range carrier.Headers(d, to) {
		table[h.Name] = h.Value
	}
	return table
}

// isInert reports whether a broker leaves a header alone. RabbitMQ routes by CC and BCC, and its extensions begin with x-.
func isInert(h bridge.Header) bool {
	name := strings.ToLower(h.Name)
	return name != "cc" && name != "bcc" && !strings.HasPrefix(name, "x-")
}

// bookkeeping begins the names of the headers in which RabbitMQ notes how a message has fared.
var bookkeeping = []string{"x-delivery-count", "x-acquired-count", "x-first-death-", "x-last-death-"}

// headersOf returns the headers that have a single value, as text and by name.
func headersOf(table amqp091.Table) message.Headers {
	if len(table) == 0 {
		return ""
	}
	var headers []bridge.Header
	for _, name := range slices.Sorted(maps.Keys(table)) {
		text, ok := textOf(table[name])
		if ok && !slices.ContainsFunc(bookkeeping, func(start string) bool { return strings.HasPrefix(name, start) }) {
			headers = append(headers, bridge.Header{Name: name, Value: text})
		}
	}
	return bridge.MessageHeaders(headers)
}

func textOf(value any) (text string, ok bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case []byte:
		return string(v), true
	case bool, int8, uint8, int16, uint16, int32, uint32, int64, float32, float64:
		return fmt.Sprint(v), true
	case amqp091.Decimal:
		return fmt.Sprintf("%de-%d", v.Value, v.Scale), true
	case time.Time:
		return v.UTC().Format(time.RFC3339), true
	default:
		return "", false
	}
}
