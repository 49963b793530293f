package load

import (
	"bytes"
	"fmt"
)

// NATS is the core NATS protocol over a WebSocket. It takes a subject, slashes and all, as one token.
type NATS struct{}

const natsConnect = `CONNECT {"verbose":false,"pedantic":false,"echo":false}` + "\r\n"

func (NATS) socketPath() string { return "/" }

func (NATS) subscribe(_ int, subject, _ string) []byte {
	return clientFrame(opBinary, fmt.Appendf(nil, "%sSUB %s 1\r\nPING\r\n", natsConnect, subject))
}

func (NATS) unsubscribe(int, string) []byte {
	return clientFrame(opBinary, []byte("UNSUB 1\r\nPING\r\n"))
}

// read goes by lines, since no data has a line break. A frame may end anywhere.
func (NATS) read(payload []byte, pending *[]byte, to listener) (err error) {
	if len(*pending) > 0 {
		payload = append(*pending, payload...)
	}
	for err == nil {
		end := bytes.IndexByte(payload, '\n')
		if end < 1 {
			break
		}
		switch line := payload[:end-1]; {
		case bytes.HasPrefix(line, []byte("MSG ")), bytes.HasPrefix(line, []byte("INFO ")):
		case string(line) == "PING":
			to.reply(opBinary, []byte("PONG\r\n"))
		case string(line) == "PONG":
			err = to.hear(answered)
		default:
			err = to.deliver(line)
		}
		payload = payload[end+1:]
	}
	*pending = append((*pending)[:0], payload...)
	return err
}

// appendNATSPublish appends a request that gets no answer, so a publisher sends as many as its load allows.
func appendNATSPublish(b, subject, data []byte) []byte {
	return fmt.Appendf(b, "PUB %s %d\r\n%s\r\n", subject, len(data), data)
}
