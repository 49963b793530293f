package retention

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// BenchmarkTenants has every tenant at its max_bytes. An operation publishes one message to each, and trims one.
func BenchmarkTenants(b *testing.B) {
	const each = 10
	for _, tenants := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(tenants), func(b *testing.B) {
			n := newSweptNode(b, 2*each*tenants, 1, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxBytes: each * messageBytes}))
			publishToAll := func() {
				for i := 0; i < tenants; i += 1000 {
					n.publish(alice, "/**", i, i+1000, numbered("/t/%d/a"))
				}
				n.sweep()
			}
			for range each {
				publishToAll()
			}
			for b.Loop() {
				publishToAll()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*tenants), "µs/message")

			before, began := float64(testkit.LiveHeap()), time.Now()
			table := tenant.NewTable(n.Store, n.Policy.Load().Budgets)
			for !table.Counted() {
				testkit.Must(0, table.Count())
			}
			b.ReportMetric(time.Since(began).Seconds()*1000, "ms/count")
			b.ReportMetric((float64(testkit.LiveHeap())-before)/float64(tenants), "B/tenant")
			began = time.Now()
			table.List(wire.TenantQuery{Limit: 100}, time.Hour, began)
			b.ReportMetric(time.Since(began).Seconds()*1000, "ms/page")
		})
	}
}
