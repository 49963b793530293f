package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
)

// A Publisher sends numbered messages, one a request, on one HTTP connection.
type Publisher struct {
	conn    net.Conn
	answers *bufio.Reader
	header  []byte // of every request, with room for the data behind it
	next    Stamp
}

// NewPublisher connects the publisher with the given number.
func NewPublisher(ctx context.Context, addr string, number int, subject, qos string) (*Publisher, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	header := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		publishPath(subject, qos), addr, DataBytes)
	return &Publisher{
		conn:    conn,
		answers: bufio.NewReader(conn),
		header:  slices.Grow(header, DataBytes),
		next:    Stamp{Publisher: number},
	}, nil
}

// Next returns the stamp of the next message. Its counter is the number sent.
func (p *Publisher) Next() Stamp {
	return p.next
}

// Publish sends the next message and waits for the answer. Close interrupts it.
func (p *Publisher) Publish() error {
	if _, err := p.conn.Write(p.next.appendData(p.header)); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	resp, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("publish: %w", refusal(resp))
	}
	p.next.Counter++
	return nil
}

// Close closes the connection. It is safe to call during Publish.
func (p *Publisher) Close() {
	_ = p.conn.Close() // Nothing is buffered.
}

func refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 512)) // The status alone will do.
	return fmt.Errorf("the server answered %d %#q", resp.StatusCode, bytes.TrimSpace(body))
}
