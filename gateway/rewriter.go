package gateway

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
)

// A rewriter takes the bytes of erasures out of this node's files, and tells the others when they are gone.
// After a rewrite it rests for as long as that took, within bounds, and all that is erased meanwhile shares the next.
type rewriter struct {
	*parts

	restUntil time.Time
	warned    bool // of a failure, since the last success
}

const (
	rewriteInterval = 200 * time.Millisecond
	shortestRest    = time.Second
	longestRest     = 10 * time.Second
)

func (r *rewriter) task() task.Task {
	return task.Task{Name: "rewrite the files for erasures", Interval: rewriteInterval, Step: r.step}
}

func (r *rewriter) step(ctx context.Context, _ int64) (more bool, _ error) {
	state := r.hub.State()
	removed := state.Erasures.Removed
	if removed == 0 {
		return false, nil
	}
	own, err := r.store.Rewritten()
	if err != nil {
		return false, err
	}
	report := entry.Rewritten{Through: own}
	if r.cluster != nil {
		report.Node = r.cluster.Node()
	}
	if isNews(report, &state) {
		if _, err := journal.Commit(ctx, r.journal, report); err != nil {
			return false, err
		}
	}
	if own >= removed || time.Now().Before(r.restUntil) {
		return false, nil
	}
	return r.rewrite(ctx, removed)
}

// isNews reports whether a report would change the state. One may when a member that was waited for has been removed.
func isNews(report entry.Rewritten, state *history.State) bool {
	all, members := &state.Erasures, state.Members.Members()
	if report.Through <= all.Rewritten {
		return false
	}
	if _, isMember := state.Members.Find(report.Node); !isMember {
		return report.Node == "" // or it has yet to enrol
	}
	return report.Through > all.Nodes[report.Node] || !slices.ContainsFunc(members, func(m member.Member) bool { return all.Nodes[m.Node] == 0 })
}

// rewrite fails only for damage. After any other failure, it is tried again.
func (r *rewriter) rewrite(ctx context.Context, through uint64) (done bool, _ error) {
	began := time.Now()
	err := r.store.Rewrite(ctx)
	took := time.Since(began)
	r.restUntil = time.Now().Add(min(max(took, shortestRest), longestRest))
	if err == nil {
		err = r.awaitCopies(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case errors.As(err, new(*history.DamagedError)):
		return false, err
	case err == nil:
		r.log.Info("rewrote the store's files for erasures", "took", took.Round(time.Millisecond))
		r.warned = false
		return true, r.store.SetRewritten(through)
	case !r.warned:
		r.log.Error("erased data is still in the store's files; trying again", "error", err)
		r.warned = true
	}
	return false, nil
}

// awaitCopies waits until the checkpoints are gone that a backup or a peer is reading. They have the files of before.
func (r *rewriter) awaitCopies(ctx context.Context) error {
	copies := []string{r.config.Load().BackupDir()}
	if r.cluster != nil {
		copies = append(copies, r.cluster.Checkpoints()...)
	}
	for {
		copies = slices.DeleteFunc(copies, func(dir string) bool {
			_, err := os.Stat(dir)
			return errors.Is(err, os.ErrNotExist)
		})
		if len(copies) == 0 || !wait.Sleep(ctx, rewriteInterval) {
			return ctx.Err()
		}
	}
}
