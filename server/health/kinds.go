// Package health says what is wrong with a node or its cluster, and what to do about it.
// Pure functions judge the facts. A [Monitor] gathers those, and remembers since when each finding holds.
package health

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tidegate/tidegate/internal/wire"
)

// A Kind names a sort of finding. Scripts and alert rules depend on the names.
type Kind string

const (
	noNodeReady        Kind = "no_node_ready"
	quorumLost         Kind = "quorum_lost"
	diskFull           Kind = "disk_full"
	storeStalled       Kind = "store_stalled"
	consumerFull       Kind = "consumer_full"
	certificateExpired Kind = "certificate_expired"
	jwksNoKeys         Kind = "jwks_no_keys"

	quorumAtRisk        Kind = "quorum_at_risk"
	nodeDown            Kind = "node_down"
	nodeDiverged        Kind = "node_diverged"
	nodeNotReady        Kind = "node_not_ready"
	nodeSilent          Kind = "node_silent"
	nodeBehind          Kind = "node_behind"
	diskFilling         Kind = "disk_filling"
	publishesRefused    Kind = "publishes_refused"
	callersRefused      Kind = "callers_refused"
	jwksFailing         Kind = "jwks_failing"
	rightsUnavailable   Kind = "rights_unavailable"
	messagesDropped     Kind = "messages_dropped"
	breakerOpen         Kind = "breaker_open"
	bridgeFailing       Kind = "bridge_failing"
	bridgeSkipping      Kind = "bridge_skipping"
	consumerFilling     Kind = "consumer_filling"
	consumerStuck       Kind = "consumer_stuck"
	consumerNoWorker    Kind = "consumer_no_worker"
	deadLetters         Kind = "dead_letters"
	limitNear           Kind = "limit_near"
	tenantOverBudget    Kind = "tenant_over_budget"
	certificateExpiring Kind = "certificate_expiring"
	reloadFailed        Kind = "reload_failed"
	restartNeeded       Kind = "restart_needed"
	settingsDiffer      Kind = "settings_differ"
	clockWrong          Kind = "clock_wrong"
	retentionPaused     Kind = "retention_paused"
)

var failingKinds = []Kind{noNodeReady, quorumLost, diskFull, storeStalled, consumerFull, certificateExpired, jwksNoKeys}

// Kinds are all of them, in the order in which findings are listed.
var Kinds = slices.Concat(failingKinds, []Kind{
	quorumAtRisk, nodeDown, nodeDiverged, nodeNotReady, nodeSilent, nodeBehind, diskFilling, publishesRefused, callersRefused,
	jwksFailing, rightsUnavailable, messagesDropped, breakerOpen, bridgeFailing, bridgeSkipping, consumerFilling, consumerStuck, consumerNoWorker, deadLetters,
	limitNear, tenantOverBudget, certificateExpiring, reloadFailed, restartNeeded, settingsDiffer, clockWrong, retentionPaused,
})

// Severity returns that of every finding of the kind.
func (k Kind) Severity() wire.Severity {
	if slices.Contains(failingKinds, k) {
		return wire.Failing
	}
	return wire.Warning
}

// findings are those that a judge has made so far.
type findings []wire.Finding

// add completes f as one of the given kind.
func (list *findings) add(kind Kind, f wire.Finding) {
	f.Kind, f.Severity = string(kind), kind.Severity()
	*list = append(*list, f)
}

// The pages of the console.
const (
	nodesPage     = "#/nodes"
	consumersPage = "#/consumers"
	bridgesPage   = "#/bridges"
	usagePage     = "#/usage"
)

func vitalsPage(address string) string {
	return "#/overview?node=" + url.QueryEscape(address)
}

func consumerPage(name string) string {
	return consumersPage + "?name=" + url.QueryEscape(name)
}

func size(bytes int64) string {
	return humanize.IBytes(uint64(max(bytes, 0)))
}

// count gives "1 message" or "2,000 messages".
func count(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%s %s", humanize.Comma(int64(n)), many)
}
