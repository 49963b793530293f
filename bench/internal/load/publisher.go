package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
)

// A Publisher sends numbered messages on one HTTP connection, a request at a time.
type Publisher struct {
	conn    net.Conn
	answers *bufio.Reader
	header  []byte // of every request, up to the value of Content-Length
	size    int    // messages a request
	next    Stamp

	appendBody    func([]byte, Stamp) []byte
	body, request []byte
	answer        bytes.Buffer
}

// A Batch describes the requests of a publisher that sends many messages in each.
type Batch struct {
	Size     int
	Subject  string
	Subjects int // if not zero, the messages are spread over Subject/0 and so on
	QoS      string
	Keys     bool // whether each message has an idempotency key
	Bytes    int  // of data, if not DataBytes; only a SlowLink can read such messages
}

// SubjectNumber returns the last segment of a message's subject, if they are spread.
func (b Batch) SubjectNumber(s Stamp) int {
	const stride = 1237 // a prime
	return (s.Publisher*stride + s.Counter) % b.Subjects
}

// NewPublisher connects the publisher with the given number, which sends one message a request.
func NewPublisher(ctx context.Context, addr string, number int, subject, qos string) (*Publisher, error) {
	return dialPublisher(ctx, addr, publishPath(subject, qos), number, 1, func(b []byte, s Stamp) []byte {
		return s.appendData(b)
	})
}

// NewBatchPublisher connects the publisher with the given number, which sends one batch a request.
func NewBatchPublisher(ctx context.Context, addr string, number int, batch Batch) (*Publisher, error) {
	head := head(cmp.Or(batch.Bytes, DataBytes))
	return dialPublisher(ctx, addr, batchPath, number, batch.Size, func(b []byte, s Stamp) []byte {
		return appendBatch(b, batch, head, s)
	})
}

func dialPublisher(ctx context.Context, addr, path string, number, size int, appendBody func([]byte, Stamp) []byte) (*Publisher, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Publisher{
		conn:       conn,
		answers:    bufio.NewReader(conn),
		header:     fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: ", path, addr),
		size:       size,
		next:       Stamp{Publisher: number},
		appendBody: appendBody,
	}, nil
}

// Next returns the stamp of the next message. Its counter is the number sent.
func (p *Publisher) Next() Stamp {
	return p.next
}

// Size returns how many messages one call of Publish sends.
func (p *Publisher) Size() int {
	return p.size
}

// Publish sends the next request and waits for the answer. Close interrupts it.
func (p *Publisher) Publish() error {
	if err := p.exchange(); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	p.next.Counter += p.size
	return nil
}

func (p *Publisher) exchange() error {
	p.body = p.appendBody(p.body[:0], p.next)
	p.request = fmt.Appendf(p.request[:0], "%s%d\r\n\r\n%s", p.header, len(p.body), p.body)
	if _, err := p.conn.Write(p.request); err != nil {
		return err
	}
	resp, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return refusal(resp)
	}
	if p.size == 1 {
		return nil
	}
	p.answer.Reset()
	if _, err := p.answer.ReadFrom(resp.Body); err != nil {
		return err
	}
	if n := published(p.answer.Bytes()); n != p.size {
		return fmt.Errorf("the server took %d of a batch of %d as new", n, p.size)
	}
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
