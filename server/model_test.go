package server

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
)

func TestPromisesHoldUnderRandomUse(t *testing.T) {
	for _, seed := range testkit.Seeds(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			n := startNodeOn(t, vfs.NewCrashableMem(), withTail(model.TailBytes),
				withRules(config.Rule{Match: model.LimitedPattern, MaxMessages: model.LimitedMessages}),
				withBudgets(config.Budget{Match: model.Budgets[0], MaxBytes: model.BudgetBytes}, config.Budget{Match: model.Budgets[1], MaxBytes: model.BudgetBytes}),
				func(c *config.Config) { c.History.MaxBytes = model.HistoryBytes })
			model.Run(t, targetOf(n), seed, 250)
		})
	}
}

func TestEachTransferIsBookedOnce(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			model.Transfers(t, targetOf(startNodeOn(t, vfs.NewCrashableMem())), seed)
		})
	}
}

func TestFleetGetsNoStaleCommandAndItsReportsAreExactUnderRandomUse(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "fleet.yaml")
			testkit.Must(0, os.WriteFile(file, testkit.Must(json.Marshal(model.FleetSettings)), 0o600))
			fleet := testkit.Must(config.Load(file, nil, nil))
			n := startNodeOn(t, vfs.NewCrashableMem(), func(c *config.Config) { c.Subjects, c.Templates = fleet.Subjects, fleet.Templates })
			model.Fleet(t, targetOf(n), seed)
		})
	}
}

func targetOf(n *node) *oneNode {
	target := &oneNode{node: n}
	target.url.Store(n.URL)
	return target
}

type oneNode struct {
	node *node
	url  atomic.Value
}

func (o *oneNode) URL(int) string { return o.url.Load().(string) }

func (o *oneNode) AdminToken() string { return o.node.Token }

func (o *oneNode) Settle() {}

func (o *oneNode) Token(user string, patterns ...subject.Pattern) string {
	return token(o.node.t, user, grant.Grant{Subscribe: patterns, Publish: patterns}, time.Hour)
}

func (o *oneNode) WorkerToken(user, consumer string) string {
	return token(o.node.t, user, grant.Grant{Consume: []string{consumer}}, time.Hour)
}

func (o *oneNode) Restart(rng *rand.Rand, dying func()) (lostPower bool) {
	if lostPower = rng.IntN(2) == 0; lostPower {
		dying()
		crash := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rand.New(rand.NewPCG(rng.Uint64(), 0))}
		o.node.disk = o.node.disk.(*vfs.MemFS).CrashClone(crash)
	}
	o.node.restart()
	o.url.Store(o.node.URL)
	return lostPower
}
