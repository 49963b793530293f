package load

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Fleet is devices that each consume a queue of their own on a WebSocket, and acknowledge every message at once.
type Fleet struct {
	*readers
	sockets  []*socket
	received atomic.Int64
	last     atomic.Pointer[time.Time] // when the latest message was read
}

// DeviceName returns the name of a device's consumer.
func DeviceName(number int) string {
	return fmt.Sprint("device-", number)
}

// DialFleet connects the first n devices, and waits until all are consuming. The caller must close the fleet.
func DialFleet(ctx context.Context, addr, token string, n int) (*Fleet, error) {
	f := &Fleet{readers: newReaders(), sockets: make([]*socket, n)}
	dials, ctx := errgroup.WithContext(ctx)
	dials.SetLimit(32)
	for i := range n {
		dials.Go(func() error { return f.dial(ctx, addr, token, i) })
	}
	if err := dials.Wait(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) dial(ctx context.Context, addr, token string, number int) error {
	s, err := dialSocket(ctx, At(addr), new(net.Dialer))
	if err != nil {
		return err
	}
	f.sockets[number] = s
	ready := make(chan struct{})
	handle := func(text []byte, at time.Time) error {
		event, _, err := parseEvent(text)
		if event == subscribed {
			close(ready)
		}
		if event != delivered {
			return err
		}
		receipt, err := parseReceipt(text)
		s.reply(opText, appendAck(nil, receipt))
		f.last.Store(&at)
		f.received.Add(1)
		return err
	}
	f.running.Go(func() { f.fail(fmt.Errorf("device %d: %w", number, s.read(handle))) })
	if err := s.send(append(clientFrame(opText, connectRequest(token)), clientFrame(opText, consumeRequest(DeviceName(number)))...)); err != nil {
		return err
	}
	return wait(ctx, f.readers, ready)
}

// Await waits until the devices have had exactly n messages between them, and returns when the last was read.
func (f *Fleet) Await(ctx context.Context, n int64) (time.Time, error) {
	err := f.until(ctx, func() bool { return f.received.Load() >= n })
	if got := f.received.Load(); err != nil || got != n {
		return time.Time{}, fmt.Errorf("the devices have %d of %d messages: %w", got, n, err)
	}
	return *f.last.Load(), nil
}

// Close drops the connections and waits for their readers.
func (f *Fleet) Close() {
	for _, s := range f.sockets {
		if s != nil {
			s.close()
		}
	}
	f.running.Wait()
}
