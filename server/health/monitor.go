package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	checkInterval = time.Second
	// Surveys take a small part of one core, however many consumers there are.
	surveyRest        = 200
	longestSurveyRest = 15 * time.Second
)

// A Node is the server, as its monitor sees it.
type Node interface {
	// Facts must not wait for the store or for a peer.
	Facts() Facts
	// Survey visits the consumers that [Watches] selects, by name, and reports whether it could.
	Survey(ctx context.Context, visit func(*Consumer)) bool
	// AskPeers returns the [Monitor.Report] of each peer that runs.
	AskPeers(context.Context) []cluster.Answer[Report]
}

// A Monitor watches one node. It is safe for concurrent use.
type Monitor struct {
	node    Node
	started int64

	mu                 sync.Mutex
	past               past
	onsets             onsets
	breakers, backlogs findings // of the last survey; never changed in place
}

// NewMonitor returns one that knows nothing of consumers until [Monitor.Run].
func NewMonitor(node Node) *Monitor {
	return &Monitor{node: node, started: clock.Millis(), onsets: onsets{}}
}

// Run watches until ctx ends, so that findings have their times although nobody has asked.
func (m *Monitor) Run(ctx context.Context) {
	var surveying sync.WaitGroup
	defer surveying.Wait()
	surveying.Go(func() { m.keepSurveying(ctx) }) // apart, since a stalled store holds it up
	for wait.Sleep(ctx, checkInterval) {
		m.Report()
	}
}

func (m *Monitor) keepSurveying(ctx context.Context) {
	var tracks map[uint64]track
	for {
		began, s := time.Now(), newSurvey(tracks, clock.Millis())
		var breakers, backlogs findings
		if m.node.Survey(ctx, s.add) {
			tracks = s.after
			breakers, backlogs = s.findings()
		}
		m.mu.Lock()
		m.breakers, m.backlogs = breakers, backlogs
		m.mu.Unlock()
		if !wait.Sleep(ctx, min(max(surveyRest*time.Since(began), checkInterval), longestSurveyRest)) {
			return
		}
	}
}

// Report returns what this node finds now. What it says of consumers is from the last survey.
func (m *Monitor) Report() Report {
	report, _ := m.check()
	return report
}

func (m *Monitor) check() (Report, Facts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.node.Facts() // under the lock, or an older count could pass for a counter that has started over
	m.past = m.past.after(&f)
	own := judgeNode(&f, m.past)
	for _, breaker := range m.breakers {
		breaker.Nodes = []string{f.Address}
		own = append(own, breaker)
	}
	vitals := wire.Vitals{Address: f.Address, State: f.State, Disk: f.Disk, Limits: f.Limits}
	if f.Certificate != nil {
		vitals.CertificateExpires = f.Certificate.Until
	}
	shared := slices.Concat(judgeCluster(&f), m.backlogs)
	return Report{Vitals: vitals, Started: m.started, Own: m.onsets.stamp(own, f.Now), Shared: m.onsets.stamp(shared, f.Now)}, f
}

// Health returns the findings of the whole cluster, as far as this node can reach it.
func (m *Monitor) Health(ctx context.Context) wire.Health {
	answers := m.node.AskPeers(ctx)
	own, f := m.check()
	reports := []Report{own}
	var silences findings
	for _, answer := range answers {
		if answer.Err == nil {
			reports = append(reports, answer.Value)
		} else {
			silences = append(silences, judgeSilence(answer.Node, answer.Err)...)
		}
	}
	m.mu.Lock()
	m.onsets.stamp(silences, f.Now)
	m.mu.Unlock()
	return combine(reports, silences, f.Members, f.Now)
}
