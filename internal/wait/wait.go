// Package wait pauses a goroutine for no longer than its context lasts.
package wait

import (
	"context"
	"time"
)

// Sleep returns after d, or as soon as ctx ends. It reports whether ctx still lasts.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
