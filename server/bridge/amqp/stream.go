package amqp

import (
	"errors"
	"strings"

	"github.com/rabbitmq/amqp091-go"
)

var errStream = errors.New("it is a RabbitMQ stream, which a bridge cannot read; bind a classic or quorum queue to the same exchange, and read that")

// refuseStream returns an error if the queue is a stream, whose plain subscribers get only what is published while they listen.
//
// The protocol cannot ask for a queue's type. So this asks for a subscription that every type refuses, and which thus takes
// no message: a queue objects to the priority's value, and a stream, which has no priorities, names its type.
func (c *connection) refuseStream(queue string) error {
	if c.Properties["product"] != "RabbitMQ" {
		return nil
	}
	ch, err := c.openChannel()
	if err != nil {
		return err
	}
	_, err = ch.Consume(queue, "tidegate", autoAck, false, false, false, amqp091.Table{"x-priority": "is this a stream?"})
	if err == nil {
		return ch.Close()
	}
	refusal, ok := errors.AsType[*amqp091.Error](err)
	switch {
	case !ok || refusal.Code != amqp091.PreconditionFailed:
		return err
	case strings.HasSuffix(refusal.Reason, "rabbit_stream_queue"):
		return errStream
	}
	return nil
}
