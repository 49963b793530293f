package gateway

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

const jobsFilter, jobsGroup = "$share/g/jobs", "mqtt-share/g/jobs"

func TestMembersThatNeverAckCannotEndOneThatKeepsUp(t *testing.T) {
	const limit, count = 64 << 10, 100
	for _, idlers := range []int{1, 20} {
		n := startQueueNode(t, func(c *config.Config) { c.MQTT.QueueBytes = limit })
		var idle []*queueClient
		for i := range idlers {
			idle = append(idle, n.connect("idler", fmt.Sprint(i), 1000).subscribe(jobsFilter, 1))
		}
		worker := n.connect("worker", "c", 1000).subscribe(jobsFilter, 1)
		got := map[uint64]bool{}
		take := func(s Sending) {
			got[s.Message.Seq] = true
			worker.answer(s, Acked)
		}
		drain := func() (counts consume.Counts) {
			testkit.Eventually(t, "nothing waits", func() bool {
				for s, ok := worker.Outgoing.Next(); ok; s, ok = worker.Outgoing.Next() {
					take(s)
				}
				counts = n.counts(jobsGroup)
				return counts.Pending == 0
			})
			return counts
		}
		for range count {
			n.publish(message.Draft{Subject: "/jobs", Data: make([]byte, 3000), Binary: true, MQTT: atQoS1("").MQTT})
			if held := drain().Bytes; held > limit+limit/4 {
				t.Fatalf("%d idlers hold %d bytes", idlers, held)
			}
		}
		if idlers > 1 {
			testkit.Eventually(t, "the first idler has ended", idle[0].ended.Load)
		} else if idle[0].ended.Load() {
			t.Error("a single idler need only be dealt no more")
		}
		for _, c := range idle {
			c.Close(false, new(time.Duration))
		}
		for len(got) < count {
			take(worker.next())
		}
		if worker.ended.Load() {
			t.Errorf("%d idlers have ended the worker", idlers)
		}
	}
}

func TestEvictionFromAGroupSparesTheConnectedMembersOfOtherPayers(t *testing.T) {
	n := startQueueNode(t, nil)
	evict := func() {
		id, _ := n.directory.Find(jobsGroup)
		must(n.commit(entry.MQTTOverflow{Time: clock.Millis(), Consumers: []uint64{id}, Evict: true}))
	}
	oldest := n.connect("oldest", "c", 1).subscribe(jobsFilter, 1)
	oldest.leave(false)
	holder := n.connect("holder", "c", 1).subscribe(jobsFilter, 1)
	seq := n.publish(atQoS1("/jobs"))
	holder.next()
	holder.unsubscribe(jobsFilter)
	worker := n.connect("worker", "c", 1).subscribe(jobsFilter, 1)
	evict()
	testkit.Eventually(t, "the holder has ended", holder.ended.Load)
	worker.answer(worker.expect("%d at 1", seq), Acked)

	oldest = n.connect("oldest", "c", 1)
	evict()
	testkit.Eventually(t, "the oldest member has ended", oldest.ended.Load)
	worker.expect("%d at 1", n.publish(atQoS1("/jobs")))
}

func TestAnOlderConnectionDoesNotSetAGroupsLimit(t *testing.T) {
	r := newSessionTable(t)
	connect := func(id string, limit int64) entry.MQTTLink {
		e := r.next(id, id)
		e.QueueBytes = limit
		return r.follow(e).Outcomes[0].Attached.Link
	}
	links := []entry.MQTTLink{connect("old", 1000), connect("later", 2000), connect("latest", 3000)}
	for _, step := range []struct {
		link int
		want int64
	}{{1, 2000}, {0, 2000}, {2, 3000}} {
		r.follow(queuedAt(r.now, links[step.link], jobsFilter))
		if got := r.consumers().(*consumer.Table).MQTTQueue(jobsGroup).View().Definition().MaxBytes; got != step.want {
			t.Errorf("after connection %d has joined, the limit is %d", step.link, got)
		}
	}
}
