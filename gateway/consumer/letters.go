package consumer

import (
	"fmt"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// letterStore reads and writes the dead letters of one consumer.
type letterStore struct {
	consumer *consumer
	batch    *history.Batch
}

func (s letterStore) add(l *Letter) {
	c := s.consumer
	c.dead.add(l.Seq)
	c.text += int64(len(l.Error))
	s.batch.Pin(l.Seq)
	s.batch.Put(c.address(history.Dead, l.Seq), l)
}

func (s letterStore) remove(l *Letter) {
	c := s.consumer
	c.dead.count--
	c.text -= int64(len(l.Error))
	s.batch.Unpin(l.Seq)
	s.batch.Remove(c.address(history.Dead, l.Seq))
}

// find returns a dead letter, or nil.
func (s letterStore) find(seq uint64) (l *Letter) {
	if s.consumer.dead.count > 0 {
		s.batch.Get(s.consumer.address(history.Dead, seq), func(r *record.Reader) { l = readLetter(r, seq) })
	}
	return l
}

// oldest is for a consumer that has some. It returns nil only if the batch has failed.
func (s letterStore) oldest() (l *Letter) {
	c := s.consumer
	s.batch.Walk(c.address(history.Dead, c.dead.from), func(at history.Address, r *record.Reader) bool {
		c.dead.from, l = at.A, readLetter(r, at.A)
		return false
	})
	if l == nil {
		s.batch.Fail(fmt.Errorf("the dead letters of consumer %d are missing", c.id()))
	}
	return l
}
