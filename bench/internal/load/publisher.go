package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// A Publisher sends numbered messages on one connection, a request at a time.
type Publisher struct {
	server  Server
	batch   Batch
	head    string
	mqtt    bool
	conn    net.Conn
	answers *bufio.Reader
	next    Stamp

	subject, body, request []byte
	answer                 bytes.Buffer
}

// NewPublisher connects the publisher with the given number.
func NewPublisher(ctx context.Context, server Server, number int, batch Batch) (*Publisher, error) {
	batch.Size = max(1, batch.Size)
	p := &Publisher{server: server, batch: batch, head: batch.head(), next: Stamp{Publisher: number}}
	if server.PublishAddr != "" {
		server.Addr, p.request = server.PublishAddr, []byte(natsConnect)
	}
	_, p.mqtt = server.Dialect.(MQTT)
	if p.mqtt {
		p.request = mqttHello()
	}
	var err error
	if p.conn, _, err = server.dial(ctx, new(net.Dialer)); err != nil {
		return nil, err
	}
	p.answers = bufio.NewReader(p.conn)
	_, err = p.conn.Write(p.request) // under TLS, this is also the handshake
	if err == nil && p.mqtt {
		err = expectMQTT(p.answers, mqttAccepted)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Next returns the stamp of the next message. Its counter is the number sent.
func (p *Publisher) Next() Stamp {
	return p.next
}

// Size returns how many messages one call of Publish sends.
func (p *Publisher) Size() int {
	return p.batch.Size
}

// Publish sends the next request and waits for the answer. Close interrupts it.
func (p *Publisher) Publish() error {
	p.request = p.appendRequest(p.request[:0])
	err := p.send()
	for p.batch.Insist && errors.Is(err, errOverloaded) {
		err = p.send()
	}
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	p.next.Counter += p.Size()
	return nil
}

func (p *Publisher) send() error {
	if _, err := p.conn.Write(p.request); err != nil {
		return err
	}
	return p.readAnswer()
}

func (p *Publisher) appendRequest(b []byte) []byte {
	if p.Size() > 1 {
		p.body = appendBatch(p.body[:0], p.batch, p.head, p.next)
		b = append(b, "POST "+publishPath...)
	} else {
		p.subject = p.batch.appendSubject(p.subject[:0], p.batch.SubjectNumber(p.next))
		p.body = p.next.appendAfter(p.body[:0], p.head)
		switch {
		case p.mqtt:
			return appendMQTTPublish(b, p.subject, p.body, p.batch.QoS == "guaranteed")
		case p.server.PublishAddr != "":
			return appendNATSPublish(b, p.subject, p.body)
		}
		b = fmt.Appendf(b, "POST %s%s?qos=%s", publishPath, p.subject, p.batch.QoS)
	}
	b = fmt.Appendf(b, " HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", p.server.Addr, len(p.body))
	if p.server.Token != nil {
		b = fmt.Appendf(b, "Authorization: Bearer %s\r\n", p.server.Token())
	}
	return append(append(b, "\r\n"...), p.body...)
}

func (p *Publisher) readAnswer() error {
	switch {
	case p.mqtt && p.batch.QoS == "guaranteed":
		return expectMQTT(p.answers, mqttPublished)
	case p.mqtt, p.server.PublishAddr != "":
		return nil
	}
	resp, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return refusal(resp)
	}
	if p.Size() == 1 {
		return nil
	}
	p.answer.Reset()
	if _, err := p.answer.ReadFrom(resp.Body); err != nil {
		return err
	}
	if n := published(p.answer.Bytes()); n != p.Size() {
		return fmt.Errorf("the server took %d of a batch of %d as new", n, p.Size())
	}
	return nil
}

// Close closes the connection. It is safe to call during Publish.
func (p *Publisher) Close() {
	_ = p.conn.Close() // Nothing is buffered.
}

var errOverloaded = errors.New("it is overloaded")

func refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 512)) // The status alone will do.
	err := fmt.Errorf("the server answered %d %#q", resp.StatusCode, bytes.TrimSpace(body))
	if bytes.Contains(body, []byte(`"code":"overloaded"`)) {
		return fmt.Errorf("%w: %w", errOverloaded, err)
	}
	return err
}
