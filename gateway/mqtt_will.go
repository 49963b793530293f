package gateway

import (
	"time"

	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

// admitWill finds room for the will of a CONNECT, and holds it until release is called. By then the table's own count
// has taken over, if the entry was applied. A will counts in full even if its subject has a value, since that may be gone first.
func (m *MQTT) admitWill(e *entry.MQTTConnect) (release func(), _ error) {
	room := mqttsession.RoomOf(&e.Will)
	if room.Subject == "" {
		return func() {}, nil
	}
	m.admitting.Lock()
	defer m.admitting.Unlock()
	err := m.capacity.checkSubjects(e.Payer, e.Will.Items, func(it *entry.Item) (int64, bool) {
		bytes, isNew := m.capacity.growth(it)
		return roomBytes(room), isNew && bytes > 0
	})
	var leavePlace func()
	if err == nil {
		leavePlace, err = m.tenants.AdmitWill(room.Subject, time.Now())
	}
	if err != nil {
		return nil, fault.WithoutIndex(err)
	}
	m.capacity.willBytes.Add(roomBytes(room))
	return func() {
		m.capacity.willBytes.Add(-roomBytes(room))
		leavePlace()
	}, nil
}

// countWill takes a will's room, or with -1 gives it back.
func (m *MQTT) countWill(room mqttsession.Room, by int) {
	if room.Subject != "" {
		m.capacity.willBytes.Add(int64(by) * roomBytes(room))
		m.tenants.CountWills(room.Subject, by)
	}
}

func roomBytes(room mqttsession.Room) int64 {
	bytes := room.Bytes*4/3 + (perSnapshot+push.EnvelopeBytes)*int64(room.Snapshots) // they may be held as base64
	if room.InHistory {
		bytes += perHistory
	}
	return bytes
}
