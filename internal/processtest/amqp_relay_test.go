//go:build unix

package processtest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// amqpAcksKept is the last delivery whose acknowledgement gets through an amqpRelay.
const amqpAcksKept = 300

// An amqpRelay makes a kill come at the worst time. Until it is healed, it is slow, and it loses
// the later acknowledgements, so there are messages that are stored and will come again.
type amqpRelay struct {
	*testkit.Relay
	healed atomic.Bool
}

func newAMQPRelay(t *testing.T, broker string) *amqpRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var copiers sync.WaitGroup
	t.Cleanup(func() { // after the relay's own, which closes the connections
		_ = listener.Close()
		copiers.Wait()
	})
	r := &amqpRelay{Relay: testkit.NewRelay(t, listener.Addr().String())}
	r.Throttle(40 << 10)
	copiers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", broker)
			if err != nil {
				_ = client.Close()
				continue
			}
			copiers.Go(func() {
				defer client.Close()
				_, _ = io.Copy(client, server)
			})
			copiers.Go(func() {
				defer server.Close()
				r.copyFrames(server, client)
			})
		}
	})
	return r
}

func (r *amqpRelay) heal() {
	r.healed.Store(true)
	r.Throttle(0)
}

func (r *amqpRelay) copyFrames(to io.Writer, from io.Reader) {
	const greeting, header, methodFrame, basicAck = 8, 7, 1, 60<<16 | 80
	for _, err := io.CopyN(to, from, greeting); err == nil; {
		frame := make([]byte, header)
		if _, err = io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame[3:])+1)...)
		body := frame[header:]
		if _, err = io.ReadFull(from, body); err != nil {
			return
		}
		late := frame[0] == methodFrame && binary.BigEndian.Uint32(body) == basicAck && binary.BigEndian.Uint64(body[4:]) > amqpAcksKept
		if !late || r.healed.Load() {
			_, err = to.Write(frame)
		}
	}
}
