//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
)

// memoryCeiling is the resident size at which a node is killed, to spare the machine.
const memoryCeiling = 6e9

// watchMemory runs work, and returns the most memory that any node of the target has had resident since its start.
func watchMemory(ctx context.Context, t target, work func() error) (peak int64, _ error) {
	check := func() error {
		for _, node := range append([]*process{t.process}, t.others...) {
			bytes, err := host.PeakResidentBytes(node.pid)
			if err != nil {
				return err
			}
			if peak = max(peak, bytes); peak > memoryCeiling {
				node.kill()
				return fmt.Errorf("%s was killed with %d MB resident", node.name, peak/1e6)
			}
		}
		return nil
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for sleep(watching, 20*time.Millisecond) == nil {
			if err := check(); err != nil {
				t.site.abort(err)
			}
		}
	})
	err := work()
	stop()
	watcher.Wait()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	err = errors.Join(err, check())
	return peak, err
}
