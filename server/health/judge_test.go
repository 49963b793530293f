package health

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	start = int64(1_800_000_000_000)
	day   = int64(24 * 60 * 60 * 1000)
	mib   = 1 << 20
	gib   = 1 << 30
)

// outline gives each finding's kind, name and nodes, and checks that it is whole.
func outline(t *testing.T, found []wire.Finding) string {
	t.Helper()
	var lines []string
	for _, f := range found {
		if !strings.HasSuffix(f.Summary, ".") || strings.Contains(f.Summary, "%!") || f.Action == "" || !strings.HasPrefix(f.Link, "#/") || !slices.Contains(Kinds, Kind(f.Kind)) {
			t.Errorf("a finding is not whole: %+v", f)
		}
		lines = append(lines, strings.Join(strings.Fields(f.Kind+" "+f.Name+" "+strings.Join(f.Nodes, " ")), " "))
	}
	return strings.Join(lines, ", ")
}

func healthyFacts() Facts {
	return Facts{
		Now: start, Address: "a", State: wire.NodeReady,
		Disk:        &wire.Disk{FreeBytes: 50 * gib, TotalBytes: 100 * gib, ReserveBytes: 128 * mib},
		Certificate: &Certificate{From: start - 60*day, Until: start + 30*day},
		Limits:      []wire.Stock{{Setting: ConnectionsLimit, Used: 89, Limit: 100}},
		Applying:    9 * time.Second,
		Sources:     []Source{{Name: "k"}},
		Members:     []wire.Node{{Address: "a", State: wire.NodeReady, Self: true}, {Address: "b", State: wire.NodeReady, Lag: 999}},
		Quorum:      &cluster.Quorum{Replicas: 3},
	}
}

func TestEachFactGivesItsFinding(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(*Facts)
		want, says string
	}{
		"all is well":            {func(*Facts) {}, "", ""},
		"a single node":          {func(f *Facts) { f.Members, f.Quorum = nil, nil }, "", ""},
		"a large disk":           {func(f *Facts) { f.Disk.FreeBytes = 6 * gib }, "", ""},
		"a small disk":           {func(f *Facts) { f.Disk.FreeBytes, f.Disk.TotalBytes = 400*mib, gib }, "", ""},
		"a disk that fills":      {func(f *Facts) { f.Disk.FreeBytes = 5 * gib }, "disk_filling a", "5.0 GiB is free"},
		"a disk at its reserve":  {func(f *Facts) { f.Disk.FreeBytes = 128 * mib }, "disk_filling a", "below 128 MiB"},
		"a full disk":            {func(f *Facts) { f.Disk.FreeBytes = 128*mib - 1 }, "disk_full a", "publishes are refused"},
		"a stalled store":        {func(f *Facts) { f.Applying = 10 * time.Second }, "store_stalled a", ""},
		"a limit is near":        {func(f *Facts) { f.Limits[0].Used = 90 }, "limit_near limits.connections a", "90%"},
		"connections are full":   {func(f *Facts) { f.Limits[0].Used = 101 }, "limit_near limits.connections a", "100%"},
		"keys are used up":       {func(f *Facts) { f.Limits[0] = wire.Stock{Setting: KeysLimit, Used: 5, Limit: 5} }, "publishes_refused history.idempotency_bytes a", "new keys"},
		"a certificate ends":     {func(f *Facts) { f.Now += 16 * day }, "certificate_expiring a", "14 February 2027 at 08:00 UTC"},
		"it has ended":           {func(f *Facts) { f.Now += 30*day + 1 }, "certificate_expired a", ""},
		"a short-lived one":      {func(f *Facts) { f.Certificate = &Certificate{From: start - 4*day, Until: start + 2*day} }, "", ""},
		"that is not renewed":    {func(f *Facts) { f.Certificate = &Certificate{From: start - 5*day, Until: start + day} }, "certificate_expiring a", ""},
		"that nobody renews":     {func(f *Facts) { f.Certificate = &Certificate{From: start, Until: start + 6*day, SelfSigned: true} }, "certificate_expiring a", ""},
		"a failed reload":        {func(f *Facts) { f.Reload = Reload{Time: start, Error: "line 3"} }, "reload_failed a", "line 3"},
		"a partial reload":       {func(f *Facts) { f.Reload.NeedsRestart = []string{"listen"} }, "restart_needed a", "listen"},
		"a failing bridge":       {func(f *Facts) { f.Sources[0] = Source{Name: "k", Failing: true, Error: "refused"} }, "bridge_failing k a", "refused"},
		"skipped records":        {func(f *Facts) { f.Sources[0].Skipped = 2 }, "bridge_skipping k a", "2 records"},
		"a tenant's refusals":    {func(f *Facts) { f.TenantRefusals = 1e6 }, "tenant_over_budget a", "1,000,000 publishes"},
		"no room for sessions":   {func(f *Facts) { f.Shortages = map[string]uint64{SessionsLimit: 1, QueriesLimit: 0} }, "callers_refused mqtt.sessions a", "MQTT"},
		"a provider is down":     {func(f *Facts) { f.Provider = Provider{Error: "502", HasKeys: true} }, "jwks_failing a", "502"},
		"and has left no key":    {func(f *Facts) { f.Provider.Error = "502" }, "jwks_no_keys a", "failing"},
		"a voter is down":        {func(f *Facts) { f.Members[1].State, f.Members[1].Votes = wire.NodeUnreachable, true }, "node_down b", "cannot just go"},
		"it may be a voter":      {func(f *Facts) { f.Members[1].State, f.HasVoters = wire.NodeUnreachable, true }, "node_down b", "among `cluster.peers`, start another"},
		"no back end":            {func(f *Facts) { f.RightsDown = true }, "rights_unavailable a", ""},
		"paused retention":       {func(f *Facts) { f.RetentionPaused = true }, "retention_paused", ""},
		"this node waits":        {func(f *Facts) { f.State, f.Waiting = wire.NodeJoining, "no checkpoint" }, "node_not_ready a", "no checkpoint"},
		"this node has diverged": {func(f *Facts) { f.State = wire.NodeDiverged }, "node_diverged a", ""},
		"all nodes wait":         {func(f *Facts) { f.State, f.Members = wire.NodeJoining, []wire.Node{{State: wire.NodeJoining}} }, "node_not_ready a, no_node_ready", ""},
		"a peer is down":         {func(f *Facts) { f.Members[1].State, f.Members[1].ClockAheadMS = wire.NodeUnreachable, 5000 }, "node_down b", "for good, run `tidegate cluster remove`"},
		"a peer is behind":       {func(f *Facts) { f.Members[1].Lag = 1000 }, "node_behind b", "1,000 writes"},
		"a peer's settings":      {func(f *Facts) { f.Members[1].Differs = []string{"subjects"} }, "settings_differ b", "in subjects"},
		"a peer's clock":         {func(f *Facts) { f.Members[1].ClockAheadMS = -90_100 }, "clock_wrong b", "by 1m30s"},
		"one replica of three":   {func(f *Facts) { f.Quorum.Behind = []string{"n3"} }, "quorum_at_risk", "one more"},
		"one replica of five":    {func(f *Facts) { f.Quorum = &cluster.Quorum{Replicas: 5, Behind: []string{"n3"}} }, "quorum_at_risk", "needs 3"},
		"two replicas of three":  {func(f *Facts) { f.Quorum.Behind = []string{"n2", "n3"} }, "quorum_lost", "n2, n3"},
		"no leader":              {func(f *Facts) { f.Quorum = nil }, "quorum_lost", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthyFacts()
			c.change(&f)
			found := append(judgeNode(&f, past{}.after(&f)), judgeCluster(&f)...)
			got := outline(t, found)
			if got != c.want || !strings.Contains(fmt.Sprint(found), c.says) {
				t.Errorf("got %q, want %q that says %q: %+v", got, c.want, c.says, found)
			}
		})
	}
}

func TestBurstEndsByItselfAndOutlivesARestartedCounter(t *testing.T) {
	var b burst
	for _, step := range []struct {
		second, first int64
		total, count  uint64
	}{{1, 1, 3, 3}, {60, 1, 4, 4}, {61, 1, 0, 4}, {62, 1, 2, 6}, {121, 1, 2, 6}, {122, 0, 2, 0}, {130, 130, 3, 1}} {
		b = b.after(step.total, step.second*1000, time.Minute)
		if b.count != step.count || b.first != step.first*1000 {
			t.Errorf("got %+v at %+v", b, step)
		}
	}
}

func TestFindingKeepsItsTimeThroughABriefGap(t *testing.T) {
	o := onsets{}
	for _, step := range []struct{ second, bridge, node int64 }{{1, 1, 1}, {2, 1, 1}, {17, 1, 17}, {33, 33, 33}} {
		got := o.stamp(findings{{Kind: string(bridgeFailing), Summary: fmt.Sprint(step)}, {Kind: string(nodeDown)}}, step.second*1000)
		if got[0].Since != step.bridge*1000 || got[1].Since != step.node*1000 {
			t.Errorf("got %+v at %+v", got, step)
		}
	}
	o.stamp(nil, 60_000)
	if len(o) > 0 {
		t.Errorf("still remembered: %v", o)
	}
}

func reportOf(address string, started int64, change func(*Facts)) Report {
	f := healthyFacts()
	f.Address = address
	change(&f)
	o := onsets{}
	return Report{Vitals: wire.Vitals{Address: address, State: f.State}, Started: started, Own: o.stamp(judgeNode(&f, past{}), started), Shared: o.stamp(judgeCluster(&f), started)}
}

func TestEveryNodeGivesTheAnswerOfTheWholeCluster(t *testing.T) {
	down := func(address string) wire.Node { return wire.Node{Address: address, State: wire.NodeUnreachable} }
	trouble := func(f *Facts) {
		f.Sources[0], f.Members = Source{Name: "k", Failing: true, Error: "from " + f.Address}, []wire.Node{down("c"), down("d")}
	}
	reports := []Report{
		reportOf("a", 3, trouble),
		reportOf("b", 2, func(f *Facts) { trouble(f); f.Disk.FreeBytes = 0 }),
		reportOf("c", 1, func(f *Facts) { f.State, f.Members, f.Quorum = wire.NodeJoining, []wire.Node{down("a")}, nil }),
	}
	var silences findings
	for _, address := range []string{"c", "d", "e"} {
		silences = append(silences, judgeSilence(down(address), errors.New("too late"))...)
	}
	for i := range reports {
		h := combine(slices.Concat(reports[i:], reports[:i]), silences, []wire.Node{down("d"), down("c")}, start)
		got := outline(t, h.Findings)
		if got != "disk_full b, node_down d, node_not_ready c, node_silent e, bridge_failing k a b" {
			t.Fatalf("from %s: %s", h.Node, got)
		}
		if h.Status != wire.Failing || h.Node != reports[i].Vitals.Address || len(h.Nodes) != 4 || h.Findings[1].Since != 2 || h.Findings[4].Since != 2 {
			t.Errorf("got %+v", h)
		}
	}
}

func TestManyFindingsOfOneKindHideNoOther(t *testing.T) {
	h := combine([]Report{reportOf("a", 1, func(f *Facts) {
		f.RetentionPaused = true
		for i := range 1000 {
			f.Members = append(f.Members, wire.Node{Address: fmt.Sprint(i), State: wire.NodeUnreachable})
		}
	})}, nil, nil, start)
	if h.Status != wire.Warning || len(h.Findings) != 11 || h.Omitted != 990 || Kind(h.Findings[10].Kind) != retentionPaused {
		t.Errorf("got %s and %d more", outline(t, h.Findings), h.Omitted)
	}
}

func TestManualAndConsoleKnowEveryKind(t *testing.T) {
	for path, quoted := range map[string]string{"docs/health.md": "`%s`", "web/console/overview/findings.js": "%q"} {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, kind := range Kinds {
			if !strings.Contains(string(text), fmt.Sprintf(quoted, kind)) {
				t.Errorf("%s lacks %s", path, kind)
			}
		}
	}
}
