package gateway

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A receiver is an MQTT client as the standard describes it. It keeps its state through all that befalls its connections.
type receiver struct {
	id, filter string
	qos        uint8
	held       map[uint16]bool // the ids that await a PUBREL
	got        []uint64        // seqs, as its application has had them
	line       *line
}

// A line is a connection, with what is on its way in each direction.
type line struct {
	*queueClient
	window     int
	down       []Sending
	up         []reply
	unanswered map[uint16]bool
}

type reply struct {
	id   uint16
	step Step
}

type sentMessage struct {
	subject subject.Subject
	qos     uint8
	expires bool
}

type queueModel struct {
	*rand.Rand
	*queueNode
	receivers []*receiver
	sent      map[uint64]sentMessage
	stop      uint64 // the seq of the last message that superseded /m/drive
}

func (m *queueModel) dial(r *receiver) {
	window := []int{1, 2, 5, 12, 40}[m.IntN(5)]
	r.line = &line{queueClient: m.connect("u", r.id, window), window: window, unanswered: map[uint16]bool{}}
}

// pump moves up to n packets at each of the three steps of their way.
func (m *queueModel) pump(r *receiver, n func() int) {
	l := r.line
	for range n() {
		s, ok := l.Outgoing.Next()
		if !ok {
			break
		}
		if s.Message != nil && (l.unanswered[s.ID] || len(l.unanswered) >= l.window) {
			m.t.Fatalf("%s is sent the id %d with a window of %d, and has %v", r.id, s.ID, l.window, l.unanswered)
		}
		if s.Message != nil && s.Message.Subject == "/m/drive" && s.Message.Seq < m.stop {
			m.t.Fatalf("%s is sent %d, which %d has superseded", r.id, s.Message.Seq, m.stop)
		}
		l.down, l.unanswered[s.ID] = append(l.down, s), true
	}
	for range min(n(), len(l.down)) {
		l.up, l.down = append(l.up, r.receive(l.down[0])), l.down[1:]
	}
	l.reply(n())
}

func (l *line) reply(n int) {
	for range min(n, len(l.up)) {
		if l.up[0].step != Received {
			delete(l.unanswered, l.up[0].id)
		}
		must(0, l.Outgoing.Answer(context.Background(), l.up[0].id, l.up[0].step, nil))
		l.up = l.up[1:]
	}
}

func (r *receiver) receive(s Sending) reply {
	switch {
	case s.Message == nil:
		delete(r.held, s.ID)
		return reply{s.ID, Completed}
	case s.QoS == 1:
		r.got = append(r.got, s.Message.Seq)
		return reply{s.ID, Acked}
	case !r.held[s.ID]:
		r.got, r.held[s.ID] = append(r.got, s.Message.Seq), true
	}
	return reply{s.ID, Received}
}

func (m *queueModel) publishOne() {
	d := message.Draft{Subject: "/m/" + []string{"a", "b", "urgent", "drive"}[m.IntN(4)]}
	sent := sentMessage{qos: uint8(1 + min(1, m.IntN(4)))}
	d.MQTT = message.MQTTFields{QoS: sent.qos, Native: true}.Pack()
	switch m.IntN(16) {
	case 0:
		d.Subject, d.Supersedes = "/m/urgent", subject.Set{"/m/drive"}
	case 1:
		d.ExpiresAt, sent.expires = clock.Millis()+20, true
	}
	sent.subject, d.Data = subject.Subject(d.Subject), []byte("1")
	results, err := m.Publisher.Publish(context.Background(), adminNamed("publisher"), []message.Draft{d}, func() {})
	if err != nil && sent.expires { // on its way
		return
	}
	m.sent[must(results, err)[0].Seq] = sent
	if d.Supersedes != nil {
		m.stop = results[0].Seq
	}
}

func (m *queueModel) step() {
	r := m.receivers[m.IntN(len(m.receivers))]
	switch n := m.IntN(400); {
	case n < 3:
		[]func(){m.restart, m.losePower, m.losePower}[n]()
		for _, r := range m.receivers {
			m.dial(r)
		}
	case n < 12:
		r.line.Close(false, nil)
		m.dial(r)
	case n < 21: // a takeover, after which the old connection's last answers arrive
		old := r.line
		old.moveToOtherNode()
		m.dial(r)
		m.pump(r, func() int { return m.IntN(3) })
		old.reply(len(old.up))
		old.Close(false, nil)
	case n < 27 && r.filter == "m/#": // messages come to be in several of its queues
		filter := []string{"+/a", "+/drive", "+/+"}[m.IntN(3)]
		[]func(){func() { r.line.subscribe(filter, r.qos) }, func() { r.line.unsubscribe(filter) }}[n%2]()
	case n < 32:
		must(m.commit(entry.Trim{Through: m.Seq()}))
	case n < 130:
		m.publishOne()
	default:
		m.pump(r, func() int { return m.IntN(14) })
		runtime.Gosched()
	}
}

func (n *queueNode) commit(e entry.Entry) (entry.Outcome, error) {
	return journal.Commit(context.Background(), n.journal, e)
}

// check takes all that the receivers of one consumer have got.
func (m *queueModel) check(name string, qos uint8, ordered bool, got []uint64) {
	times, newest := map[uint64]int{}, map[subject.Subject]uint64{}
	for _, seq := range got {
		sent := m.sent[seq]
		if times[seq]++; times[seq] > 1 && min(qos, sent.qos) == 2 {
			m.t.Fatalf("%s got %d twice", name, seq)
		}
		if ordered && times[seq] == 1 && seq < newest[sent.subject] {
			m.t.Fatalf("%s got %d after %d", name, seq, newest[sent.subject])
		}
		newest[sent.subject] = max(newest[sent.subject], seq)
	}
	for seq, sent := range m.sent {
		state := m.states(seq)[name]
		excused := state == consume.Dropped && sent.expires || state == consume.Cancelled && sent.subject == "/m/drive" && seq < m.stop
		if !excused && (times[seq] == 0 || state != consume.Acked) {
			m.t.Fatalf("%s got %d (%+v) %d times, and its report says %q", name, seq, sent, times[seq], state)
		}
	}
}

func TestSessionsGetEachMessageOnceAndInOrderWhateverFails(t *testing.T) {
	for _, seed := range testkit.Seeds(3) {
		t.Run(fmt.Sprint("SEED=", seed), func(t *testing.T) {
			m := &queueModel{Rand: rand.New(rand.NewPCG(seed, 20)), sent: map[uint64]sentMessage{}}
			m.queueNode = startQueueNode(t, func(c *config.Config) { c.Subjects = config.Rules{{Match: "/m/urgent", Priority: message.High}} })
			m.receivers = []*receiver{
				{id: "once", filter: "m/#", qos: 2}, {id: "often", filter: "m/#", qos: 1},
				{id: "left", filter: "$share/g/m/+", qos: 2}, {id: "right", filter: "$share/g/m/+", qos: 2},
			}
			for _, r := range m.receivers {
				r.held = map[uint16]bool{}
				m.dial(r)
				r.line.subscribe(r.filter, r.qos)
			}
			for range 1200 {
				m.step()
			}
			testkit.Eventually(t, "all is delivered and released", func() bool {
				held := 0
				for range 20 {
					held = 0
					for _, r := range m.receivers {
						m.pump(r, func() int { return 100 })
						held += len(r.held)
					}
					must(m.commit(entry.Barrier{}))
				}
				_, sum := m.Consumers.Totals()
				return held == 0 && sum.Pending+sum.InFlight == 0 && sum.Bytes == 0
			})
			m.check("mqtt/u/once", 2, true, m.receivers[0].got)
			m.check("mqtt/u/often", 1, true, m.receivers[1].got)
			m.check("mqtt-share/g/m/+", 2, false, slices.Concat(m.receivers[2].got, m.receivers[3].got))
		})
	}
}
