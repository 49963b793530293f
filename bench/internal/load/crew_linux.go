package load

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// A Job says what the workers of a crew do.
type Job struct {
	Token    string
	Consumer string
	Workers  int
	// Output, if not empty, is a subject to which every ack publishes one message.
	// Such an ack asks for an answer, and each worker numbers its outputs as a publisher does.
	Output string
}

// A Crew is the workers of one consumer, each on a WebSocket of its own. They
// acknowledge every message at once; a repeat fails the whole crew.
type Crew struct {
	*readers
	job     Job
	workers []*worker
	ledger  Ledger
	settled atomic.Int64 // answers to acks
}

type worker struct {
	crew   *Crew
	socket *socket
	number int
	acks   atomic.Int64
	ready  atomic.Bool // "subscribed" has come
	left   atomic.Bool // "unsubscribed" has come
	frame  []byte      // reader only
}

// Hire connects the workers, and waits until all are consuming. The caller must close the crew.
func Hire(ctx context.Context, addr string, job Job) (*Crew, error) {
	c := &Crew{readers: newReaders(), job: job}
	for number := range job.Workers {
		if err := c.hire(ctx, addr, number); err != nil {
			c.Close()
			return nil, fmt.Errorf("start worker %d: %w", number, err)
		}
	}
	return c, nil
}

func (c *Crew) hire(ctx context.Context, addr string, number int) error {
	socket, err := dialSocket(ctx, At(addr), new(net.Dialer))
	if err != nil {
		return err
	}
	w := &worker{crew: c, socket: socket, number: number}
	c.workers = append(c.workers, w)
	c.running.Go(func() { c.fail(fmt.Errorf("worker %d: %w", number, socket.read(w.handle))) })
	for _, request := range [][]byte{connectRequest(c.job.Token), consumeRequest(c.job.Consumer)} {
		if err := socket.write(opText, request); err != nil {
			return err
		}
	}
	return c.until(ctx, w.ready.Load)
}

func (w *worker) handle(text []byte, _ time.Time) error {
	event, stamp, err := parseEvent(text)
	switch event {
	case delivered:
		return w.acknowledge(text, stamp)
	case settled:
		w.crew.settled.Add(1)
	case subscribed:
		w.ready.Store(true)
	case unsubscribed:
		w.left.Store(true)
	}
	return err
}

func (w *worker) acknowledge(text []byte, stamp Stamp) error {
	receipt, err := parseReceipt(text)
	if err != nil {
		return err
	}
	counter := int(w.acks.Add(1) - 1)
	if output := w.crew.job.Output; output != "" {
		w.frame = appendAckWithOutput(w.frame[:0], receipt, output, Stamp{w.number, counter})
	} else {
		w.frame = appendAck(w.frame[:0], receipt)
	}
	w.socket.reply(opText, w.frame)
	return w.crew.ledger.Add(stamp)
}

// Await waits until the workers have n messages between them, and the answers to
// that many acks if they asked for any.
func (c *Crew) Await(ctx context.Context, n int64) error {
	err := c.until(ctx, func() bool { return c.ledger.Len() >= n && (c.job.Output == "" || c.settled.Load() >= n) })
	if err != nil {
		return fmt.Errorf("with %d of %d messages and %d answers to acks: %w", c.ledger.Len(), n, c.settled.Load(), err)
	}
	return nil
}

// Leave stops the workers and verifies that they got exactly sent[p] messages from publisher p.
func (c *Crew) Leave(ctx context.Context, sent []int) error {
	for _, w := range c.workers {
		if err := w.socket.write(opText, unsubscribeRequest(1)); err != nil {
			return err
		}
		if err := c.until(ctx, w.left.Load); err != nil {
			return err
		}
	}
	return c.ledger.Verify(sent)
}

// Acks returns how many messages each worker has acknowledged.
func (c *Crew) Acks() []int {
	acks := make([]int, len(c.workers))
	for i, w := range c.workers {
		acks[i] = int(w.acks.Load())
	}
	return acks
}

// Close drops the connections and waits for their readers.
func (c *Crew) Close() {
	for _, w := range c.workers {
		w.socket.close()
	}
	c.running.Wait()
}
