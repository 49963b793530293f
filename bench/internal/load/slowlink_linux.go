package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// packetBytes is the most that a slow link reads at once.
	packetBytes = 1460
	// timerSlack is how much lost time a slow link makes up for: a late timer's, not a pause's.
	timerSlack = 5 * time.Millisecond
)

// A Lane is one subscription of a slow link, to the messages of publisher 0.
type Lane struct {
	Subject  string
	Priority string   // or empty for the default
	Observe  Observer // may be nil
}

// A SlowLink is one connection that is read at a fixed rate, as if over a poor
// network. It checks that each lane gets its messages once and in order.
type SlowLink struct {
	*readers
	socket *socket
	lanes  []*lane      // by id, less one
	rate   atomic.Int64 // bytes a second, or zero for no limit
	bytes  atomic.Int64
}

type lane struct {
	Lane
	tally    tally // reader only
	synced   atomic.Bool
	received atomic.Int64
}

// DialSlowLink connects with a receive buffer of the given size, reads rate
// bytes a second, and waits until the lanes are synced. The caller must close the link.
func DialSlowLink(ctx context.Context, addr string, buffer, rate int, lanes ...Lane) (*SlowLink, error) {
	// The window is agreed in the handshake, so the buffer must be set before it.
	dialer := &net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var refused error
		err := raw.Control(func(fd uintptr) {
			refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, buffer)
		})
		return errors.Join(err, refused)
	}}
	socket, err := dialSocket(ctx, At(addr), dialer)
	if err != nil {
		return nil, err
	}
	l := &SlowLink{readers: newReaders(), socket: socket}
	l.rate.Store(int64(rate))
	for _, spec := range lanes {
		l.lanes = append(l.lanes, &lane{Lane: spec, tally: make(tally, 1)})
	}
	l.running.Go(func() { l.fail(l.read()) })

	for i, lane := range l.lanes {
		if err = socket.write(opText, laneRequest(i+1, lane.Subject, lane.Priority)); err == nil {
			err = l.until(ctx, lane.synced.Load)
		}
		if err != nil {
			l.Close()
			return nil, fmt.Errorf("subscribe to %s: %w", lane.Subject, err)
		}
	}
	return l, nil
}

// read hands on each packet at the time when its last byte would have crossed the link.
func (l *SlowLink) read() error {
	var due time.Time
	packet, pending := make([]byte, packetBytes), l.socket.partial
	for {
		n, err := l.socket.conn.Read(packet)
		if err != nil {
			return err
		}
		if rate := l.rate.Load(); rate > 0 {
			if earliest := time.Now().Add(-timerSlack); due.Before(earliest) {
				due = earliest
			}
			due = due.Add(time.Duration(n) * time.Second / time.Duration(rate))
			time.Sleep(time.Until(due))
		}
		l.bytes.Add(int64(n))
		if pending, err = l.socket.dispatch(append(pending, packet[:n]...), time.Now(), l.handle); err != nil {
			return err
		}
	}
}

func (l *SlowLink) handle(text []byte, at time.Time) error {
	event, id, stamp, err := parseLaneEvent(text)
	if err != nil || event == ignored {
		return err
	}
	if id < 1 || id > len(l.lanes) {
		return fmt.Errorf("frame %#q is for no subscription", text)
	}
	switch lane := l.lanes[id-1]; event {
	case synced:
		lane.synced.Store(true)
	case delivered:
		if err := lane.tally.add(stamp); err != nil {
			return fmt.Errorf("%s: %w", lane.Subject, err)
		}
		if lane.Observe != nil {
			lane.Observe(stamp, at)
		}
		lane.received.Add(1)
	}
	return nil
}

// Await waits until the lane with the given index has n messages.
func (l *SlowLink) Await(ctx context.Context, index int, n int64) error {
	lane := l.lanes[index]
	if err := l.until(ctx, func() bool { return lane.received.Load() >= n }); err != nil {
		return fmt.Errorf("with %d of %d messages of %s: %w", lane.received.Load(), n, lane.Subject, err)
	}
	return nil
}

// Bytes returns how many have crossed the link.
func (l *SlowLink) Bytes() int64 {
	return l.bytes.Load()
}

// Unthrottle lifts the limit on the rate, so that a backlog can be checked quickly.
func (l *SlowLink) Unthrottle() {
	l.rate.Store(0)
}

// Close drops the connection and waits for its reader.
func (l *SlowLink) Close() {
	l.socket.close()
	l.running.Wait()
}
