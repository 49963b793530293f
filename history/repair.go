package history

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Repair makes a whole store out of what can be read of a damaged one.
type Repair struct {
	FS  vfs.FS
	Dir string
	Log *slog.Logger

	// Mend makes the consumers' records, which this package cannot read, agree with the rest.
	Mend func(*Store) error
	// AcceptLoss puts the new store in place. Without it, the repair only reports.
	AcceptLoss bool
}

// A Report says what a repair found, and what it kept or would keep.
type Report struct {
	Partial             bool     // the store has no inventory, so a cut in its newest log would not show
	Damage              []Damage // if there is none, nothing below is set
	Messages, Snapshots uint64
	Head                uint64
	Replica             bool   // the store is a cluster's
	Original            string // where the damaged store is now, if it has been moved
}

// Run reads every file, and changes none of them. The new store begins a lineage of its own,
// so no cursor continues in it, and no cluster takes it for a copy of its history.
func (r Repair) Run() (report Report, err error) {
	dir := directory{r.FS, r.FS.PathJoin(r.Dir)}
	gone, isGone := errors.AsType[*DamagedError](checkPresent(dir))
	if isGone && !r.AcceptLoss {
		return Report{Damage: gone.Damage}, nil
	}
	if isGone {
		if err := dir.create(); err != nil {
			return report, err
		}
	}
	lock, found, err := r.examine(dir)
	if err != nil {
		return report, explain(r.Dir, err)
	}
	report.Damage, report.Partial = found.damage, !found.listed
	if isGone {
		report.Damage = gone.Damage
	}
	if len(report.Damage) == 0 {
		return report, lock.Close()
	}

	work := directory{r.FS, dir.path + ".repair"}
	defer func() { err = errors.Join(err, r.FS.RemoveAll(work.path)) }()
	repaired := directory{r.FS, work.join("store")}
	err = r.FS.RemoveAll(work.path)
	if err == nil {
		err = r.copyReadable(found, directory{r.FS, work.join("salvage")}, repaired, &report)
	}
	if err == nil {
		err = r.renew(repaired, &report)
	}
	if err := errors.Join(err, lock.Close()); err != nil {
		return report, fmt.Errorf("repair the store in %s: %w", r.Dir, err)
	}
	if !r.AcceptLoss {
		return report, nil
	}

	original := dir.path + ".damaged-" + time.Now().UTC().Format("20060102-150405.000")
	if err := r.FS.Rename(dir.path, original); err != nil {
		return report, fmt.Errorf("move the damaged store aside: %w", err)
	}
	report.Original = original
	return report, errors.Join(r.FS.Rename(repaired.path, dir.path), dir.parent().sync())
}

// examine locks the store and looks for all that would keep it from being served.
func (r Repair) examine(dir directory) (*pebble.Lock, *inspection, error) {
	lock, err := pebble.LockDirectory(dir.path, dir.fs)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errors.New("there is none; name the data directory with --data-dir or --config")
	}
	if err != nil {
		return nil, nil, err
	}
	found, err := inspect(dir, lock, allTables, r.Log)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return lock, found, nil
}

// copyReadable counts what it keeps in the report.
func (r Repair) copyReadable(found *inspection, scratch, into directory, report *Report) (err error) {
	saved, err := newSalvage(found, scratch, r.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, saved.db.Close()) }()
	s, err := open(into, allTables, r.Log)
	if err != nil {
		return err
	}
	built := rebuild{
		db: s.db, state: s.state,
		ordinals: map[subject.Subject]uint64{}, retained: map[subject.Subject]message.Message{}, publishers: map[uint64]Usage{},
	}
	err = errors.Join(saved.each(built.add), built.finish(), s.Close())
	report.Messages, report.Snapshots = built.messages, built.snapshots
	return err
}

// renew ends the lineage of a rebuilt store, and mends its index of requests and its consumers.
func (r Repair) renew(dir directory, report *Report) error {
	s, err := open(dir, allTables, r.Log)
	if err != nil {
		return err
	}
	lineage := &s.state.Lineage
	if len(lineage.epochs) == 0 { // it is lost
		lineage.Delivery = message.Guaranteed
	}
	lineage.epochs = []epoch{{id: NewEpochID()}}
	report.Head, report.Replica = s.state.Head, len(s.state.Place) > 0
	err = s.BeginEpoch(NewEpochID(), lineage.Delivery, s.state.Place)
	if err == nil {
		err = s.indexRequests()
	}
	if err == nil {
		err = r.Mend(s)
	}
	return errors.Join(err, s.Close())
}
