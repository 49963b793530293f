package bridge

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/wait"
)

// Outlast returns a context that ends a grace period after ctx does.
func Outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		wait.Sleep(later, grace)
		cancel()
	})
	return later, func() {
		cancel()
		if !stop() {
			<-done
		}
	}
}
