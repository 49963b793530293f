package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/bridge"
)

const (
	surveyEvery = 2 * time.Second
	surveySoon  = 250 * time.Millisecond // after a partition has failed
	grace       = 3 * time.Second        // for a partition to find its new leader, before the source counts as failing
)

// A source is one call of Read. It has at most one fetch under way for each broker, which is
// all that it buffers. Only the goroutine of Read touches its fields.
type source struct {
	bridge       config.Bridge
	in           bridge.Intake
	client       *kgo.Client
	throttle     *throttle
	decompressor kgo.Decompressor

	// marks include those of the records being stored. Beside one for each partition, there is
	// one under each topic's bare name: it says that start has been applied, and has the topic's id.
	marks map[string]bridge.Mark

	partitions map[string]*partition // by name, as of the last survey
	missing    []string              // topics that do not exist
	troubles   map[string]trouble    // by the name of a topic or partition
	busy       map[int32]bool        // brokers with a fetch under way
}

// A trouble is why a topic or a partition cannot be read just now.
type trouble struct {
	err   error
	since time.Time
}

func read(ctx context.Context, b config.Bridge, in bridge.Intake) error {
	quota := &throttle{}
	client, err := newClient(b, kgo.WithHooks(quota), kgo.MaxDecompressBatchBytes(maxBatchBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	s := &source{
		bridge: b, in: in, client: client, throttle: quota, decompressor: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		marks: map[string]bridge.Mark{}, troubles: map[string]trouble{}, busy: map[int32]bool{},
	}
	maps.Copy(s.marks, in.Marks())
	return s.run(ctx)
}

// run lasts as long as some broker describes the topics. A partition that fails holds up no other.
func (s *source) run(ctx context.Context) error {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	answers := make(chan *fetch)
	for surveyAt := time.Now(); ; {
		var records []bridge.Record
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(surveyAt)):
			var err error
			if records, err = s.survey(ctx); err != nil {
				return err
			}
			surveyAt = time.Now().Add(surveyEvery)
		case f := <-answers:
			delete(s.busy, f.leader)
			var failed bool
			if records, failed = s.take(ctx, f); failed && time.Until(surveyAt) > surveySoon {
				surveyAt = time.Now().Add(surveySoon)
			}
		}

		for _, f := range s.plan() { // before storing, so that the two overlap
			s.busy[f.leader] = true
			fetches.Go(func() {
				f.send(ctx, s.client, s.throttle)
				select {
				case answers <- f:
				case <-ctx.Done():
				}
			})
		}
		if err := s.in.Store(ctx, records); err != nil {
			return err
		}
		s.report(time.Now())
	}
}

// move returns the record that stores a new mark, with a note if there is a problem.
func (s *source) move(topic, name string, to bridge.Mark, problem string) bridge.Record {
	s.marks[name] = to
	return bridge.Record{Origin: topic, Partition: name, Mark: to, Problem: problem}
}

// fail leaves a partition alone until the next survey.
func (s *source) fail(p *partition, err error) {
	p.resting = true
	s.note(p.name, err)
}

func (s *source) note(name string, err error) {
	t, known := s.troubles[name]
	if t.err = err; !known {
		t.since = time.Now()
	}
	s.troubles[name] = t
}

func (s *source) report(now time.Time) {
	var lag int64
	for _, p := range s.partitions {
		if p.end < 0 {
			lag = bridge.UnknownLag
			break
		}
		lag += max(0, p.end-int64(s.markOf(p).Next))
	}
	if len(s.troubles) > 0 {
		lag = bridge.UnknownLag
	}

	for _, name := range slices.Sorted(maps.Keys(s.troubles)) {
		t := s.troubles[name]
		if now.Sub(t.since) >= grace {
			s.in.ReportPartly(bridge.Failing, lag, fmt.Sprintf("read %s: %v", name, t.err))
			return
		}
	}
	if len(s.missing) > 0 {
		s.in.ReportPartly(bridge.Connected, lag, fmt.Sprintf("the topic %s does not exist", slices.Min(s.missing)))
		return
	}
	s.in.Report(lag)
}
