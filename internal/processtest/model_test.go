//go:build unix

package processtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// STEPS sets how long each seed is.
func TestPromisesHoldUnderRandomUse(t *testing.T) {
	t.Parallel()
	steps, err := strconv.Atoi(os.Getenv("STEPS"))
	if err != nil {
		steps = 120
	}
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			x, y, z := newCluster(t, rig.Settings{
				"limits.tail_bytes": model.TailBytes,
				"history.max_bytes": model.HistoryBytes,
				"subjects":          []obj{{"match": model.LimitedPattern, "max_messages": model.LimitedMessages}},
				"budgets":           []obj{{"match": model.Budgets[0], "max_bytes": model.BudgetBytes}, {"match": model.Budgets[1], "max_bytes": model.BudgetBytes}},
			}).three()
			model.Run(t, threeNodes{x, y, z}, seed, steps)
		})
	}
}

func TestFleetGetsNoStaleCommandAndItsReportsAreExactUnderRandomUse(t *testing.T) {
	t.Parallel()
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			x, y, z := newCluster(t, model.FleetSettings).three()
			model.Fleet(t, threeNodes{x, y, z}, seed)
		})
	}
}

type threeNodes [3]*node

func (nodes threeNodes) URL(choice int) string { return nodes[choice%len(nodes)].API.URL }

func (nodes threeNodes) Token(user string, patterns ...subject.Pattern) string {
	return token(nodes[0].t, user, obj{"subscribe": patterns, "publish": patterns})
}

func (nodes threeNodes) WorkerToken(user, consumer string) string {
	return token(nodes[0].t, user, obj{"consume": []string{consumer}})
}

func (nodes threeNodes) AdminToken() string { return nodes[0].Token }

// Restart never loses power in the model's sense: the stream has the standard messages too.
func (nodes threeNodes) Restart(rng *rand.Rand, _ func()) (lostPower bool) {
	n := nodes[rng.IntN(len(nodes))]
	[]func(){n.Kill, n.stop, n.wipe}[rng.IntN(3)]()
	testkit.HTTP.CloseIdleConnections()
	start(n)
	return false
}

func (nodes threeNodes) Settle() {
	for _, n := range nodes {
		n.cursor()
	}
}
