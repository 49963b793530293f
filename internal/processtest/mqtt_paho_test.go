//go:build unix

package processtest

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/tidegate/tidegate/internal/testkit"
)

// A handshakeStep is a packet on its way to the server or from it.
type handshakeStep struct {
	packet   string
	toServer bool
}

// A lossyLink carries a connection up to the second packet of a step. It loses that, and all after it.
type lossyLink struct {
	step handshakeStep
	seen atomic.Int32
}

func (l *lossyLink) broken() bool { return l.seen.Load() >= 2 }

func (l *lossyLink) carry(to, from net.Conn, toServer bool) {
	defer to.Close()
	for {
		var raw bytes.Buffer
		p, err := packets.ReadPacket(io.TeeReader(from, &raw))
		if err != nil {
			return
		}
		if l.step == (handshakeStep{p.PacketType(), toServer}) {
			l.seen.Add(1)
		}
		if !l.broken() {
			_, _ = raw.WriteTo(to) // the other direction notices a failure
		}
	}
}

// A pahoDevice is a Paho client that keeps its half of a session from one connection to the next.
type pahoDevice struct {
	t       *testing.T
	id      string
	will    *paho.WillMessage
	session *state.State

	client   *paho.Client
	link     *lossyLink
	farewell chan byte // the reason of the server's DISCONNECT

	mu       sync.Mutex
	received []string
}

func newPahoDevice(t *testing.T, id string) *pahoDevice {
	return &pahoDevice{t: t, id: id, session: state.NewInMemory(), farewell: make(chan byte, 1)}
}

// connect waits until the last connection has ended, makes one that breaks at lost, and returns Session Present.
func (d *pahoDevice) connect(n *node, lost handshakeStep) bool {
	d.t.Helper()
	if d.client != nil {
		<-d.client.Done()
	}
	server, err := net.Dial("tcp", n.mqttListener())
	must(d.t, err)
	d.t.Cleanup(func() { _ = server.Close() })
	near, far := net.Pipe()
	d.link = &lossyLink{step: lost}
	go d.link.carry(server, far, true)
	go d.link.carry(far, server, false)

	d.client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(near), Session: d.session, PacketTimeout: patience,
		OnServerDisconnect: func(p *paho.Disconnect) { d.farewell <- p.ReasonCode },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.received = append(d.received, string(r.Packet.Payload))
			return true, nil
		}},
	})
	answer, err := d.client.Connect(patiently(d.t), &paho.Connect{
		ClientID: d.id, PasswordFlag: true, Password: []byte(n.Token), WillMessage: d.will,
		Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600)), RequestProblemInfo: true},
	})
	must(d.t, err)
	return answer.SessionPresent
}

func (d *pahoDevice) resume(n *node, lost handshakeStep) {
	d.t.Helper()
	if !d.connect(n, lost) {
		d.t.Fatalf("%s has lost its session", d.id)
	}
}

func (d *pahoDevice) subscribe(filter string) {
	d.t.Helper()
	_, err := d.client.Subscribe(patiently(d.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 2}}})
	must(d.t, err)
}

// send publishes at QoS 2, and leaves the handshake to the session.
func (d *pahoDevice) send(topic, payload string) {
	d.t.Helper()
	p := &paho.Publish{Topic: topic, QoS: 2, Payload: []byte(payload)}
	_, err := d.client.PublishWithOptions(patiently(d.t), p, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
	must(d.t, err)
}

// wantReceived waits for the last of the payloads, and then wants the device to have got just these.
func (d *pahoDevice) wantReceived(want ...string) {
	d.t.Helper()
	var got []string
	eventually(d.t, d.id+" receives "+want[len(want)-1], func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		got = slices.Clone(d.received)
		return slices.Contains(got, want[len(want)-1])
	})
	if !slices.Equal(got, want) {
		d.t.Errorf("%s received %v, want %v", d.id, got, want)
	}
}

// Each device sends numbers to itself, and stands at another step when the node is killed.
func TestQoS2IsExactlyOnceAndInOrderThroughAKillAtEachStep(t *testing.T) {
	onOneNodeAndInACluster(t, func(t *testing.T, s *mqttSite) {
		var steps []handshakeStep
		for _, packet := range []string{"PUBLISH", "PUBREC", "PUBREL", "PUBCOMP"} {
			steps = append(steps, handshakeStep{packet, true}, handshakeStep{packet, false})
		}
		var devices []*pahoDevice
		for i, step := range steps {
			d := newPahoDevice(t, fmt.Sprint("device", i))
			d.connect(s.first(), step)
			d.subscribe(d.id)
			devices = append(devices, d)
		}
		sent := 0
		sendMore := func() {
			for range 4 {
				sent++
				for _, d := range devices {
					d.send(d.id, strconv.Itoa(sent))
				}
			}
		}
		// The second kill comes while the first is being made up for, and finds each device at another step.
		for _, next := range [][]handshakeStep{slices.Concat(steps[3:], steps[:3]), make([]handshakeStep, len(steps))} {
			sendMore()
			for _, d := range devices {
				eventually(t, fmt.Sprintf("%s reaches %+v", d.id, d.link.step), d.link.broken)
			}
			s.mend()
			s.crash()
			for i, d := range devices {
				d.resume(s.first(), next[i])
			}
		}
		sendMore()
		for _, d := range devices {
			d.wantReceived(countTo(sent)...)
			s.first().wantNumbers("/"+d.id, sent)
		}
	})
}

func TestASessionIsTakenOverAndAWillOutlivesItsNode(t *testing.T) {
	onOneNodeAndInACluster(t, func(t *testing.T, s *mqttSite) {
		const takenOver = 0x8e
		old := newPahoDevice(t, "watcher")
		old.connect(s.first(), handshakeStep{})
		old.subscribe("wills/+")
		watcher := newPahoDevice(t, "watcher")
		watcher.resume(s.last(), handshakeStep{})
		select {
		case reason := <-old.farewell:
			if reason != takenOver {
				t.Errorf("the old connection ended with reason %#x", reason)
			}
		case <-patiently(t).Done():
			t.Fatal("the old connection was told nothing")
		}

		doomed := newPahoDevice(t, "doomed")
		doomed.will = &paho.WillMessage{Topic: "wills/doomed", QoS: 2, Payload: []byte("1")}
		doomed.connect(s.first(), handshakeStep{})
		s.crash()
		if len(s.nodes) == 1 {
			watcher.resume(s.first(), handshakeStep{})
		}
		watcher.wantReceived("1")

		s.mend() // the node that held the will does not publish it again
		s.last().Publish("/wills/doomed", 2)
		watcher.wantReceived("1", "2")
		s.last().wantNumbers("/wills/doomed", 2)
	})
}

func TestRetainedMessagesComeExactlyOnceThroughAKillAtEachStep(t *testing.T) {
	const count = 300 // more than one page
	onOneNodeAndInACluster(t, func(t *testing.T, s *mqttSite) {
		var batch []testkit.JSON
		for i := 1; i <= count; i++ {
			batch = append(batch, testkit.JSON{"subject": fmt.Sprintf("/kept/%03d", i), "data": i, "retained": true})
		}
		s.first().Batch(batch...)
		var devices []*pahoDevice
		for _, step := range []handshakeStep{{"PUBLISH", false}, {"PUBREC", true}, {"PUBREL", false}, {"PUBCOMP", true}} {
			d := newPahoDevice(t, step.packet)
			d.connect(s.first(), step)
			d.subscribe("kept/#")
			eventually(t, d.id+" is reached", d.link.broken)
			devices = append(devices, d)
		}
		s.crash()
		for _, d := range devices {
			d.resume(s.first(), handshakeStep{})
		}
		s.first().Publish("/kept/001", count+1)
		for _, d := range devices {
			d.wantReceived(countTo(count + 1)...)
		}
	})
}
