package mqtt

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/config"
)

// A link stops reading while this much waits to be stored. The window is also its Receive
// Maximum, but that alone is no bound: it leaves out QoS 0, and Mosquitto 2.0.11 exceeds it.
const (
	window      = 512
	windowBytes = 16 << 20
)

// A link is the connection of a source. It uses paho's packets without paho's client, which
// acknowledges on a timer, bounds its queue by count alone, and takes back-pressure for a dead broker.
type link struct {
	conn    net.Conn
	reader  *bufio.Reader // receive only
	resumed bool          // the broker had the session
	silence time.Duration // after which either side may hang up

	inbox chan *packets.ControlPacket // closed once err is set
	err   error
	room  *semaphore.Weighted // for the bytes in inbox and in the batch being stored
	taken int64               // of room, by the latest batch; next only

	writing sync.Mutex
	stop    context.CancelFunc
	running sync.WaitGroup
}

// openLink resumes or begins the bridge's session, which never expires. The link works until ctx ends, and must be closed.
func openLink(ctx context.Context, b config.Bridge) (*link, error) {
	l := &link{inbox: make(chan *packets.ControlPacket, window), room: semaphore.NewWeighted(windowBytes)}
	err := connect(ctx, b, func(_ context.Context, conn net.Conn, hello *paho.Connect) error {
		hello.ClientID = clientID(b)
		hello.Properties.SessionExpiryInterval, hello.Properties.ReceiveMaximum = new(uint32(math.MaxUint32)), new(uint16(window))
		return l.greet(conn, hello.Packet())
	})
	if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.running.Go(func() {
		l.err = l.receive(ctx)
		close(l.inbox)
	})
	l.running.Go(func() { l.ping(ctx) })
	l.running.Go(func() {
		<-ctx.Done()
		_ = l.conn.Close()
	})
	return l, nil
}

func (l *link) greet(conn net.Conn, hello *packets.Connect) error {
	l.conn, l.reader, l.silence = conn, bufio.NewReaderSize(patientReader{l}, 64<<10), keepAlive*time.Second
	hello.ProtocolName, hello.ProtocolVersion = "MQTT", 5
	if err := l.send(hello); err != nil {
		return err
	}
	p, err := packets.ReadPacket(l.reader)
	if err != nil {
		return fmt.Errorf("no MQTT 5 answer: %w", err)
	}
	answer, ok := p.Content.(*packets.Connack)
	if !ok {
		return errors.New("no MQTT 5 answer")
	}
	if answer.ReasonCode != packets.ConnackSuccess {
		return refusedConnection(answer.ReasonCode)
	}
	if asked := answer.Properties.ServerKeepAlive; asked != nil && *asked > 0 {
		l.silence = min(l.silence, time.Duration(*asked)*time.Second)
	}
	l.resumed = answer.SessionPresent
	return nil
}

// A patientReader times only the waits for the broker, and not those in which the link does not read.
type patientReader struct{ *link }

func (r patientReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.silence * 3 / 2)) // if it fails, so does Read
	return r.conn.Read(p)
}

func (l *link) close() {
	l.stop()
	l.running.Wait()
}

// send writes the packets at once.
func (l *link) send(all ...io.WriterTo) error {
	var buffer bytes.Buffer
	for _, p := range all {
		if _, err := p.WriteTo(&buffer); err != nil {
			return err
		}
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.conn.SetWriteDeadline(time.Now().Add(l.silence)) // if it fails, so does the write
	if _, err := buffer.WriteTo(l.conn); err != nil {
		return lost(err)
	}
	return nil
}

func lost(err error) error {
	return fmt.Errorf("lost the connection to the broker: %w", cause(err))
}

func (l *link) ping(ctx context.Context) {
	for ticks := time.Tick(l.silence / 2); ; {
		select {
		case <-ticks:
			_ = l.send(&packets.Pingreq{}) // receive notices a broken connection
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) receive(ctx context.Context) error {
	for {
		p, err := packets.ReadPacket(l.reader)
		if err != nil {
			return lost(err)
		}
		switch content := p.Content.(type) {
		case *packets.Pingresp:
			continue
		case *packets.Disconnect:
			return fmt.Errorf("the broker ended the connection: %s", reason(content.ReasonCode))
		}
		if err := l.room.Acquire(ctx, weight(p)); err != nil {
			return err
		}
		select {
		case l.inbox <- p:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func weight(p *packets.ControlPacket) int64 {
	m, ok := p.Content.(*packets.Publish)
	if !ok {
		return 0
	}
	size := len(m.Topic) + len(m.Payload)
	for _, property := range m.Properties.User {
		size += len(property.Key) + len(property.Value)
	}
	return int64(min(size, windowBytes))
}

// next waits for a packet, and returns all that have arrived. The caller is done with the batch before.
func (l *link) next() ([]*packets.ControlPacket, error) {
	l.room.Release(l.taken)
	l.taken = 0
	first, ok := <-l.inbox
	if !ok {
		return nil, l.err
	}
	batch := []*packets.ControlPacket{first}
	for range len(l.inbox) {
		batch = append(batch, <-l.inbox)
	}
	for _, p := range batch {
		l.taken += weight(p)
	}
	return batch, nil
}
