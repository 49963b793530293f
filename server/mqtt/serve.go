package mqtt

import (
	"context"

	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// serve is one request: it acts on some whole packets, in order, until one ends the connection.
func (c *conn) serve(ctx context.Context, packets []byte) {
	for len(packets) > 0 && !c.over.Load() {
		var err error
		if packet.TypeOf(packets[0]) == packet.PUBLISH {
			packets, err = c.publishRun(ctx, packets)
		} else {
			first, body, rest := cutPacket(packets)
			packets, err = rest, c.dispatch(ctx, first, body)
		}
		if err != nil {
			c.endAfterAnswers(err)
		}
	}
}

// dispatch acts on any packet but PUBLISH.
func (c *conn) dispatch(ctx context.Context, first byte, body []byte) error {
	turn := c.parsingTurn(len(body))
	decoded, err := packet.Decode(c.peer.version, first, body)
	turn.Release()
	switch p := decoded.(type) {
	case *packet.Ack:
		if p.Type == packet.PUBREL {
			return c.release(ctx, p.ID)
		}
		return c.subs.answer(ctx, p)
	case *packet.Subscribe:
		return c.subs.subscribe(ctx, p)
	case *packet.Unsubscribe:
		return c.subs.unsubscribe(ctx, p)
	case *packet.Pingreq:
		c.send(new(packet.Pingresp))
	case *packet.Disconnect:
		return c.disconnect(p)
	case *packet.Auth:
		return brokenf(packet.ProtocolError, "AUTH needs an authentication method, and this server has none; to change the token, connect again")
	}
	if packet.TypeOf(first) == packet.CONNECT {
		return brokenf(packet.ProtocolError, "CONNECT was sent twice; to change the token, connect again")
	}
	return err
}

// parsingTurn waits for the payer's turn to parse many bytes. A few need none beyond the one that the reader has had.
func (c *conn) parsingTurn(bytes int) (turn admit.Share) {
	if bytes > admit.FreeBytes {
		turn = c.Host().Limits.Share(c.Payer(), nil)
		_ = turn.Complete(context.Background(), true) // fails only with its context
	}
	return turn
}
