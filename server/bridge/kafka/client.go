// Package kafka is the bridge to Apache Kafka.
//
// The source sends its own fetch requests instead of using franz-go's consumer, which retries
// out of sight and shows an offset only with a record. A bridge has to say that its broker
// is down, and to store how far it is even when all that it read was aborted.
package kafka

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/bridge"
)

// Broker reads from Kafka and delivers to it.
var Broker = bridge.Broker{Read: read, Open: open}

const (
	dialTimeout = 3 * time.Second // leaves a question the time to try another server
	askTimeout  = 6 * time.Second
)

// newClient returns a client that has not yet connected.
func newClient(b config.Bridge, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(b.Servers...),
		kgo.ClientID("tidegate-" + b.Name),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return dial(ctx, b, address)
		}),
		kgo.RequestRetries(len(b.Servers) + 2),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 10)) * 50 * time.Millisecond }),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
	if b.User != "" || b.SASL != "" {
		options = append(options, kgo.SASL(mechanism(b)))
	}
	return kgo.NewClient(append(options, more...)...)
}

func dial(ctx context.Context, b config.Bridge, address string) (net.Conn, error) {
	credentials, err := bridge.LoadCredentials(b)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return bridge.Dial(ctx, address, credentials.TLS)
}

// mechanism reads the password anew for each login.
func mechanism(b config.Bridge) sasl.Mechanism {
	login := func(context.Context) (scram.Auth, error) {
		credentials, err := bridge.LoadCredentials(b)
		return scram.Auth{User: b.User, Pass: credentials.Password}, err
	}
	switch b.SASL {
	case "scram-sha-256":
		return scram.Sha256(login)
	case "scram-sha-512":
		return scram.Sha512(login)
	}
	return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
		auth, err := login(ctx)
		return plain.Auth{User: auth.User, Pass: auth.Pass}, err
	})
}

// within bounds a request, and says so if that is what ended it.
func within(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := request(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no answer within %s", limit)
	}
	return err
}
