// Package amqp bridges to an AMQP 0-9-1 broker, such as RabbitMQ. It creates nothing there:
// queues, exchanges and bindings belong to the broker's operator.
package amqp

import (
	"net/url"

	"github.com/tidegate/tidegate/server/bridge"
)

// Broker reads queues, and sends to exchanges.
var Broker = bridge.Broker{Read: read, Open: open}

// origin names where a message is published. It is stored with messages, so it may not change.
func origin(exchange, routingKey string) string {
	return url.PathEscape(exchange) + "/" + routingKey
}
