package gateway

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/topic"
)

// A modelSession is a session as the standard describes it.
type modelSession struct {
	attachment                // zero while the client is absent
	expiry, delay, left int64 // the last is when the client went
	will, token         string
	filters             map[string]bool
	unreleased          map[uint16]bool
}

// A sessionModel makes up entries for a replica, and knows what must come of each.
type sessionModel struct {
	*rand.Rand
	replica  *replica
	now      int64
	sessions map[string]*modelSession // by client id
	expected []string                 // the data of the messages that the entry must publish
}

func (m *sessionModel) publishWill(s *modelSession) {
	if s.will != "" {
		m.expected = append(m.expected, s.will)
	}
	s.will = ""
}

// catchUp does what is due for an absent session.
func (m *sessionModel) catchUp(id string) {
	s := m.sessions[id]
	if s == nil || s.attachment != (attachment{}) {
		return
	}
	if m.now >= s.left+min(s.delay, s.expiry) {
		m.publishWill(s)
	}
	if m.now >= s.left+s.expiry {
		delete(m.sessions, id)
	}
}

func (m *sessionModel) detach(id string) {
	m.sessions[id].attachment, m.sessions[id].left = attachment{}, m.now
	m.catchUp(id)
}

// apply returns an error unless the entries publish what is expected.
func (m *sessionModel) apply(entries ...entry.Entry) (entry.Outcome, error) {
	commit := m.replica.follow(entries...)
	var got []string
	for _, published := range commit.Messages {
		got = append(got, string(published.Data))
	}
	want := m.expected
	m.expected = nil
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		return entry.Outcome{}, fmt.Errorf("%+v published %q, want %q", entries, got, want)
	}
	return commit.Outcomes[0], nil
}

func (m *sessionModel) connect(id string) error {
	e := connectAt(m.now, 1+m.Uint64N(2), id)
	e.CleanStart, e.Expiry, e.WillDelay, e.TokenID = m.IntN(5) == 0, 30*m.Int64N(4), 20*m.Int64N(4), fmt.Sprint(m.IntN(3))
	e.Will = publishAt(m.now, retainedItem("/will", fmt.Sprint(m.now)))
	if m.sessions[id] != nil && m.sessions[id].attachment != (attachment{}) {
		m.detach(id)
	}
	m.catchUp(id)
	s := m.sessions[id]
	present := s != nil && !e.CleanStart
	if s != nil && e.CleanStart {
		m.publishWill(s)
	}
	if !present {
		s = &modelSession{filters: map[string]bool{}, unreleased: map[uint16]bool{}}
		m.sessions[id] = s
	}
	outcome, err := m.apply(e)
	if err != nil {
		return err
	}
	got := outcome.Attached
	s.attachment, s.expiry, s.delay, s.will, s.token = attachment{got.Link, e.Owner}, e.Expiry, e.WillDelay, fmt.Sprint(m.now), e.TokenID
	var filters []string
	for _, sub := range got.Subscriptions {
		filters = append(filters, sub.Text)
	}
	if got.Present != present || !slices.Equal(filters, slices.Sorted(maps.Keys(s.filters))) || !slices.Equal(got.Unreleased, slices.Sorted(maps.Keys(s.unreleased))) {
		return fmt.Errorf("%+v got %+v, want %t and %+v", e, got, present, s)
	}
	return nil
}

// use sends an entry from one of the latest connections, which has an effect only if that is still its session's.
func (m *sessionModel) use() error {
	c := generator{Rand: m.Rand, replica: m.replica}.attachment()
	id, s := "", &modelSession{filters: map[string]bool{}, unreleased: map[uint16]bool{}}
	for candidate, session := range m.sessions {
		if session.attachment == c {
			id, s = candidate, session
		}
	}
	var e entry.Entry
	switch packet := 1 + uint16(m.IntN(4)*40); m.IntN(5) {
	case 0:
		end := entry.MQTTEnd{Owner: c.owner, Will: m.IntN(3) > 0, Expiry: []int64{entry.SameExpiry, 0, 70}[m.IntN(3)]}
		e = entry.MQTTDisconnect{Time: m.now, Ends: []entry.MQTTEnd{end}}
		if !end.Will {
			s.will = ""
		}
		if end.Expiry != entry.SameExpiry && s.expiry != 0 {
			s.expiry = end.Expiry
		}
		if id != "" {
			m.detach(id)
		}
	case 1:
		add, remove := fmt.Sprint(m.IntN(4)), fmt.Sprint(m.IntN(4))
		change := subscribeAt(m.now, c.link, add)
		change.Remove = []string{remove}
		delete(s.filters, remove)
		e, s.filters[add] = change, true
	case 2:
		delete(s.unreleased, packet)
		e = entry.MQTTRelease{Link: c.link, ID: packet}
	default:
		data := fmt.Sprint(-m.now)
		if id != "" && !s.unreleased[packet] {
			m.expected = append(m.expected, data)
		}
		e, s.unreleased[packet] = entry.MQTTPublish{Link: c.link, ID: packet, Publish: publishAt(m.now, retainedItem("/once", data))}, true
	}
	_, err := m.apply(e)
	return err
}

func (m *sessionModel) step() (err error) {
	switch n := m.IntN(40); {
	case n < 9 || len(m.replica.attachments) == 0:
		return m.connect(fmt.Sprint(m.IntN(6)))
	case n < 13:
		for id := range m.sessions {
			m.catchUp(id)
		}
		_, err = m.apply(entry.MQTTSweep{Time: m.now})
	case n == 13:
		for id, s := range m.sessions {
			if s.owner.Node == 1 {
				m.detach(id)
			}
		}
		_, err = m.apply(entry.Presence{Node: 1, Last: true, Time: m.now, Until: message.Never}, leaseOf(1))
	case n == 14: // it has lapsed by the next entry
		e := entry.Revoke{TokenID: fmt.Sprint(m.IntN(3)), Time: m.now, ExpiresAt: m.now + 1}
		for _, s := range m.sessions {
			if s.token == e.TokenID {
				s.will = ""
			}
		}
		_, err = m.apply(e)
	case n == 15:
		m.replica.restart()
	default:
		return m.use()
	}
	return err
}

func TestSessionsAndWillsFollowTheStandard(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		m := &sessionModel{Rand: rand.New(rand.NewPCG(seed, 5)), replica: newMember(), sessions: map[string]*modelSession{}}
		m.replica.follow(leaseOf(1), leaseOf(2))
		for m.now = 10; m.now < 1500; m.now++ {
			if err := m.step(); err != nil {
				t.Fatalf("SEED=%d: %v", seed, err)
			}
			if got := m.replica.MQTT.Stats().Sessions; got != len(m.sessions) {
				t.Fatalf("SEED=%d: at %d there are %d sessions, want %d", seed, m.now, got, len(m.sessions))
			}
		}
		must(0, m.replica.store.Close())
	}
}

func leaseOf(node uint64) entry.Presence {
	return entry.Presence{Node: node, First: true, Time: 1, Until: 1 << 40}
}

var ampleLimits = entry.MQTTLimits{Sessions: 1 << 20, PayerSessions: 1 << 20, Bytes: 1 << 40}

// connectAt returns a CONNECT of alice's, whose number under its lease is its time.
func connectAt(now int64, node uint64, clientID string) entry.MQTTConnect {
	return entry.MQTTConnect{
		Time: now, Owner: entry.MQTTOwner{Node: node, Number: uint64(now)}, Payer: fair.Payer{Kind: fair.User, Name: "alice"}, ClientID: clientID,
		Expiry: 1 << 30, QueueBytes: 1 << 20, Window: 10, Limits: ampleLimits,
	}
}

func subscribeAt(now int64, link entry.MQTTLink, filters ...string) entry.MQTTChange {
	e := entry.MQTTChange{Time: now, Link: link, MaxSubscriptions: 100, MaxPatterns: 100, Limits: ampleLimits}
	for _, text := range filters {
		e.Add = append(e.Add, topic.Subscription{Filter: must(topic.ParseFilter(text))})
	}
	return e
}
