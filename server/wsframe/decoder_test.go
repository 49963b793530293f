package wsframe

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// A slowPeer has sent one ping, whose answer takes a while.
type slowPeer struct {
	sent  []byte
	delay time.Duration
}

func (p *slowPeer) Read(b []byte, _ bool) (int, error) { return copy(b, p.sent), nil }
func (p *slowPeer) Answer([]byte)                      {}
func (p *slowPeer) StopReading()                       {}

func (p *slowPeer) Pinged() bool {
	time.Sleep(p.delay)
	return false
}

func TestDecoderIsNotLentAgainIfAControlFrameMayHaveTimedOut(t *testing.T) {
	for delay, wantLent := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			d := newDecoder()
			d.peer = &slowPeer{sent: []byte{Final | Ping, 0x80, 0, 0, 0, 0}, delay: delay}
			if _, err := d.Next(); !errors.Is(err, ErrIdle) || !d.Return() {
				t.Fatalf("after %v: got %v, or it was not given up", delay, err)
			}
			if lent := d.peer == nil; lent != wantLent {
				t.Errorf("after %v: may be lent again: %v", delay, lent)
			}
		})
	}
}
