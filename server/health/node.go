package health

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

const (
	diskMargin        = 5 << 30 // above the reserve, or a tenth of a smaller volume
	stalledAfter      = 10 * time.Second
	certificateNotice = 14 * 24 * time.Hour
)

// judgeNode returns what only the node itself can know.
func judgeNode(f *Facts, p past) (found findings) {
	found.judgeState(f)
	found.judgeReload(f.Reload)
	found.judgeProvider(f.Provider)
	if f.Disk != nil {
		found.judgeDisk(*f.Disk)
	}
	for _, stock := range f.Limits {
		found.judgeStock(stock)
	}
	for setting, refusals := range p.shortages {
		found.judgeShortage(setting, refusals)
	}
	if f.Certificate != nil {
		found.judgeCertificate(*f.Certificate, f.Now)
	}
	for _, s := range f.Sources {
		found.judgeSource(s, p.skipped[s.Name])
	}
	if p.tenantRefusals.count > 0 {
		found.add(tenantOverBudget, wire.Finding{
			Since: p.tenantRefusals.first, Link: usagePage,
			Summary: fmt.Sprintf("Tenants that are over their budgets have had %s refused. Other tenants are not affected.", count(p.tenantRefusals.count, "publish", "publishes")),
			Action:  "See whose they are with `tidegate tenants`. Raise their limits in `budgets`, or have them publish less.",
		})
	}
	for i := range found {
		found[i].Nodes = []string{f.Address}
		if found[i].Link == "" {
			found[i].Link = vitalsPage(f.Address)
		}
	}
	return found
}

func (list *findings) judgeState(f *Facts) {
	switch f.State {
	case wire.NodeDiverged:
		list.add(nodeDiverged, wire.Finding{
			Summary: "This node's store differs from the others', so it serves no clients.", Link: nodesPage,
			Action: "Stop it, move `store` out of its data directory, and start it. It then copies the data from another node.",
		})
	case wire.NodeJoining:
		list.add(nodeNotReady, wire.Finding{
			Summary: "This node is running but serves no clients.", Detail: f.Waiting, Link: nodesPage,
			Action: "If it is starting or stopping, wait. Otherwise its log says what keeps it out of the cluster.",
		})
	}
	if f.Applying >= stalledAfter {
		list.add(storeStalled, wire.Finding{
			Summary: "The store has not finished a write, so every publish waits.", Since: f.Now - f.Applying.Milliseconds(),
			Action: "Check the disk and the limit on open files. The node's log has the cause, and it goes on by itself when that is gone.",
		})
	}
	if f.RightsDown {
		list.add(rightsUnavailable, wire.Finding{
			Summary: "The back end that grants rights does not answer, so clients get nothing that needs its consent.",
			Action:  "Check the service at `auth.authorize_url`. The node's log says how it fails.",
		})
	}
}

func (list *findings) judgeReload(r Reload) {
	if len(r.NeedsRestart) > 0 {
		list.add(restartNeeded, wire.Finding{
			Summary: fmt.Sprintf("A reload could not apply the changes to %s.", strings.Join(r.NeedsRestart, ", ")),
			Action:  "Restart the node, or undo those changes and reload again.",
		})
	}
	if r.Error != "" {
		list.add(reloadFailed, wire.Finding{
			Summary: "The last reload failed, so the settings from before it are still in force.", Detail: r.Error, Since: r.Time,
			Action: "Correct the settings, try them with `tidegate config check`, and run `tidegate reload`. A restart may fail until then.",
		})
	}
}

func (list *findings) judgeProvider(p Provider) {
	f := wire.Finding{Detail: p.Error, Action: "Check the identity provider, and `auth.jwks_url`. The node asks again every ten seconds."}
	switch {
	case p.Error == "":
	case p.HasKeys:
		f.Summary = "The identity provider's keys cannot be fetched. Those from before stay in use, but a token with a new key is refused."
		list.add(jwksFailing, f)
	default:
		f.Summary = "The node has no key of the identity provider, so all of its tokens are refused."
		list.add(jwksNoKeys, f)
	}
}

func (list *findings) judgeDisk(d wire.Disk) {
	const action = "Free some space, enlarge the volume, or lower `history.max_bytes`."
	switch room := d.FreeBytes - d.ReserveBytes; {
	case room < 0:
		list.add(diskFull, wire.Finding{
			Summary: fmt.Sprintf("The disk is full, so publishes are refused: %s is free, and the server keeps %s in reserve.", size(d.FreeBytes), size(d.ReserveBytes)),
			Action:  action + " Publishing resumes by itself once more than `limits.free_disk_bytes` is free.",
		})
	case room < max(min(d.TotalBytes/10, diskMargin), min(d.ReserveBytes, diskMargin)):
		list.add(diskFilling, wire.Finding{
			Summary: fmt.Sprintf("The disk is filling: %s is free, and publishes will be refused below %s.", size(d.FreeBytes), size(d.ReserveBytes)),
			Action:  action,
		})
	}
}

// stocks has the words for each limit.
var stocks = map[string]struct{ what, refused, remedy string }{
	SubjectsLimit:    {"the memory for subjects", "Publishes to new subjects", "Delete subjects, or give them a `snapshot_ttl`"},
	KeysLimit:        {"the room for idempotency keys", "Publishes with new keys", "Have publishers ask for a shorter `idempotency_ttl_ms`"},
	DelayedLimit:     {"the room for delayed messages", "Publishes with a delay", "Delay fewer messages"},
	ConnectionsLimit: {"the room for connections", "New connections", "Add a node"},
}

// judgeStock finds nothing failing, since one caller can use up a stock, and the others then still get their share.
func (list *findings) judgeStock(s wire.Stock) {
	words := stocks[s.Setting]
	f := wire.Finding{Name: s.Setting, Action: fmt.Sprintf("%s, or raise `%s`.", words.remedy, s.Setting)}
	switch {
	case s.Limit <= 0:
	case s.Used >= s.Limit && s.Setting != ConnectionsLimit:
		f.Summary = fmt.Sprintf("%s are refused, because %s is used up.", words.refused, words.what)
		list.add(publishesRefused, f)
	case s.Used >= s.Limit-s.Limit/10:
		f.Summary = fmt.Sprintf("%s are refused when %s is used up, and %.0f%% of it is.", words.refused, words.what, percent(s.Used, s.Limit))
		list.add(limitNear, f)
	}
}

// shortages has the words for each limit that shows only by its refusals.
var shortages = map[string]struct{ summary, action string }{
	SubscriptionsLimit: {
		"The memory for subscriptions has run out, so those of the callers who have most were refused or ended.",
		"See who has it with `tidegate callers`. Have them use wildcards, add a node, or raise `limits.subscription_bytes`.",
	},
	QueriesLimit: {
		"The memory for queries has run out, so those of the callers who have most were ended.",
		"See who has it with `tidegate callers`. Have them use narrower patterns or smaller windows, or raise `limits.query_bytes`.",
	},
	SessionsLimit: {
		"The room for MQTT sessions has run out, so connections or subscriptions were refused.",
		"Raise `mqtt.sessions` or `mqtt.session_bytes`. The metrics `tidegate_mqtt_sessions` and `tidegate_mqtt_session_bytes` show which is reached.",
	},
}

// judgeShortage finds nothing failing, for the same reason as judgeStock.
func (list *findings) judgeShortage(setting string, refusals burst) {
	if refusals.count > 0 {
		words := shortages[setting]
		list.add(callersRefused, wire.Finding{Name: setting, Since: refusals.first, Summary: words.summary, Action: words.action, Link: usagePage})
	}
}

func percent(part, whole int64) float64 {
	return min(100, 100*float64(part)/float64(whole))
}

func (list *findings) judgeCertificate(c Certificate, now int64) {
	const action = "Renew the files of `tls.cert_file` and `tls.key_file`; no restart is needed. If you have, the node's log says why it cannot use them."
	notice := certificateNotice.Milliseconds()
	if !c.SelfSigned { // an authority's short-lived one is renewed when a third of it is left
		notice = min(notice, (c.Until-c.From)/4)
	}
	end := time.UnixMilli(c.Until).UTC().Format("2 January 2006 at 15:04 MST")
	switch {
	case now > c.Until:
		list.add(certificateExpired, wire.Finding{Summary: fmt.Sprintf("The TLS certificate expired on %s, so clients refuse to connect.", end), Action: action, Since: c.Until})
	case now >= c.Until-notice:
		list.add(certificateExpiring, wire.Finding{Summary: fmt.Sprintf("The TLS certificate expires on %s.", end), Action: action, Since: min(now, max(c.From, c.Until-notice))})
	}
}

func (list *findings) judgeSource(s Source, skipped burst) {
	if s.Failing {
		list.add(bridgeFailing, wire.Finding{
			Name: s.Name, Detail: s.Error, Link: bridgesPage,
			Summary: fmt.Sprintf("The bridge %q cannot bring in messages from its broker.", s.Name),
			Action:  "If the error is about room, make some. Otherwise check the broker, and the bridge's `servers` and credentials. It keeps trying.",
		})
	}
	if skipped.count > 0 {
		list.add(bridgeSkipping, wire.Finding{
			Name: s.Name, Since: skipped.first, Link: bridgesPage,
			Summary: fmt.Sprintf("The bridge %q has skipped %s that it could not publish.", s.Name, count(skipped.count, "record or gap", "records or gaps")),
			Action:  "The console's Bridges page has the reason for each. Correct what the sender writes, or the bridge's settings.",
		})
	}
}
