package netio

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

type loop struct {
	Owner
	run func()
}

func (l loop) ReadLoop() { l.run() }

func TestReaderThatBlocksHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r readers
		var began atomic.Int32
		release := make(chan struct{})
		defer close(release)
		for i := range 1000 {
			r.add(loop{run: func() {
				began.Add(1)
				if i%10 == 0 {
					<-release
				}
			}})
		}
		synctest.Wait()
		if began.Load() != 1000 {
			t.Errorf("%d of 1000 have run", began.Load())
		}
	})
}
