package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wire"
)

// What a node keeps outside the journal, such as its connections, its peers must ask it for.
const (
	askPatience   = 2 * time.Second // for all peers together
	failureHeader = "Tidegate-Failure"
)

// ErrNoAnswer is that of a peer which may have got the question.
var ErrNoAnswer = errors.New("it did not answer in time")

var errCannotAnswer = errors.New("it has just stopped, or its version does not know the question")

// An Answer is what one peer has said, or why it has said nothing.
type Answer[T any] struct {
	Node  wire.Node
	Value T // zero if there is an error
	Err   error
}

// Ask puts a question to the function that each running peer has for the topic in [Self.Answers], and returns
// their answers by address. It waits for two seconds at most. A nil member has no peers.
func Ask[T any](ctx context.Context, m *Member, topic string, question []byte) []Answer[T] {
	if m == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	running := m.peers.running()
	slices.SortFunc(running, func(a, b announcement) int { return cmp.Compare(a.Address, b.Address) })
	answers := make([]Answer[T], len(running))
	var asking sync.WaitGroup
	for i, peer := range running {
		answers[i].Node = peer.Node
		answers[i].Node.Self = false
		asking.Go(func() {
			var value T
			err := m.peers.ask(ctx, peer, topic, question, &value)
			if err != nil {
				answers[i].Err = err
				return
			}
			answers[i].Value = value
		})
	}
	asking.Wait()
	return answers
}

func (p *peers) ask(ctx context.Context, peer announcement, topic string, question []byte, into any) error {
	if peer.level() == member.First {
		return errCannotAnswer
	}
	reply, err := p.conn.RequestWithContext(ctx, p.subject("ask", peer.Node.Node, topic), question)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return errCannotAnswer
	case errors.Is(err, context.DeadlineExceeded):
		return ErrNoAnswer
	case err != nil:
		return fmt.Errorf("it cannot be asked: %w", plain(err))
	case reply.Header.Get(failureHeader) != "":
		return errors.New(reply.Header.Get(failureHeader))
	}
	if err := json.Unmarshal(reply.Data, into); err != nil {
		return fmt.Errorf("its answer cannot be read: %w", err)
	}
	return nil
}

// answerPeers gives each topic a subscription, and so a goroutine, of its own.
func (c *connection) answerPeers(node string, answers map[string]func(question []byte) any) error {
	for topic, answer := range answers {
		_, err := c.conn.Subscribe(c.subject("ask", node, topic), func(msg *nats.Msg) { respond(msg, answer(msg.Data)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func respond(msg *nats.Msg, answer any) {
	err, failed := answer.(error)
	if !failed {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false) // or names with markup would grow sixfold
		if err = encoder.Encode(answer); err == nil {
			err = msg.Respond(text.Bytes())
		}
	}
	if err != nil {
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{failureHeader: {err.Error()}}}) // or the asker gives up in time
	}
}
