package demo

import (
	"context"
	"fmt"
	"path"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/httpapi"
)

// offlineVan has a queue and never connects, so that a report has someone missing.
const offlineVan = "van-13"

// Anyone may send commands, so a queue is small and soon forgets.
const queueSettings = `{"subject":"/demo/commands/*","max_age":"1h","max_bytes":1048576,"max_in_flight":1,"backoff":{"initial_ms":0}}`

var caller = &grant.Caller{User: "demo", Grant: grant.Grant{Admin: true}}

// A Node is the server that the demo runs in.
type Node interface {
	Backend() (backend *httpapi.Backend, unready error)
}

// Queues gives each van a consumer of the commands, and works for all but the offline one. It is not for concurrent use.
type Queues struct {
	node    Node
	gateway *gateway.Gateway            // that the workers have joined; a cluster's node can get another
	workers map[string]*dispatch.Worker // by van
}

// NewQueues defines nothing before the first [Queues.Obey]. The caller closes it.
func NewQueues(node Node) *Queues {
	return &Queues{node: node, workers: map[string]*dispatch.Worker{}}
}

// Obey implements [Commands].
func (q *Queues) Obey(ctx context.Context, van string, act func(command string) (reply []byte, err error)) error {
	backend, err := q.node.Backend()
	if err != nil {
		return err
	}
	if backend.Gateway != q.gateway {
		q.Close()
		if err := define(ctx, backend.Gateway, offlineVan); err != nil {
			return err
		}
		q.gateway = backend.Gateway
	}
	worker, err := q.worker(ctx, van)
	if err != nil {
		return err
	}
	delivery, err := worker.Take()
	if err != nil { // as when an admin has deleted the consumer
		worker.Close()
		delete(q.workers, van)
	}
	if delivery == nil {
		return err
	}
	answer := consume.Answer{Verdict: consume.Ack, Receipt: delivery.Receipt}
	if answer.Reply, err = act(path.Base(string(delivery.Subject))); err != nil {
		answer.Verdict, answer.Error = consume.Reject, err.Error()
	}
	return worker.Answer(ctx, answer)
}

func (q *Queues) worker(ctx context.Context, van string) (*dispatch.Worker, error) {
	if worker := q.workers[van]; worker != nil {
		return worker, nil
	}
	if err := define(ctx, q.gateway, van); err != nil {
		return nil, err
	}
	worker, err := q.gateway.Consumers.Consume(ctx, caller, 0, wire.Consume{Consumer: consumerOf(van)}, polled{})
	if err == nil {
		q.workers[van] = worker
	}
	return worker, err
}

// Close ends the workers. The consumers stay.
func (q *Queues) Close() {
	for _, worker := range q.workers {
		worker.Close()
	}
	clear(q.workers)
}

func consumerOf(van string) string {
	return "demo-" + van
}

func define(ctx context.Context, g *gateway.Gateway, van string) error {
	settings, err := wire.ParseSettings(consumerOf(van), []byte(queueSettings))
	if err == nil {
		_, err = g.Consumers.Define(ctx, settings)
	}
	if err != nil {
		return fmt.Errorf("define %s: %w", consumerOf(van), err)
	}
	return nil
}

// polled is the waker of a worker that is asked at every tick anyway.
type polled struct{}

func (polled) Wake() {}
