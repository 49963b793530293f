package history

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// How many bytes of tables an inspection reads. The rest are checked as they are used.
const (
	someTables = 64 << 20
	allTables  = math.MaxInt64
)

// An inspection looks for damage in a store that is not open, and changes nothing.
type inspection struct {
	dir       directory
	names     []string // sorted
	inventory inventory
	listed    bool // it has an inventory that can be relied on

	manifest        manifest
	manifestInDoubt bool // it may have lost its last edits

	damage  []Damage
	failure error // what kept it from looking
}

// inspect returns an error if it could not look, or if the store's format is newer.
func inspect(dir directory, lock *pebble.Lock, tableBytes int64, log *slog.Logger) (*inspection, error) {
	in, err := inspectFiles(dir, tableBytes)
	if err != nil || len(in.damage) > 0 || in.blank() {
		return in, err
	}
	in.note(in.tryOpen(lock, log))
	return in, in.failure
}

// inspectFiles is the part of that which needs no lock.
func inspectFiles(dir directory, tableBytes int64) (*inspection, error) {
	names, err := dir.fs.List(dir.path)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	in := &inspection{dir: dir, names: names}
	in.inventory, in.listed, err = readInventory(dir, names)
	in.note(err)
	for _, name := range slices.Sorted(maps.Keys(in.inventory.files)) {
		in.note(in.inventory.files[name].check(dir, name))
	}
	if !in.blank() {
		in.checkManifest()
		in.checkOptions()
		in.checkLogs()
		in.checkTables(tableBytes)
	}
	return in, in.failure
}

// note keeps the result of a check. A file is named once.
func (in *inspection) note(err error) {
	damage, ok := errors.AsType[Damage](err)
	if !ok {
		in.failure = cmp.Or(in.failure, err)
	} else if !in.damaged(damage.File) {
		in.damage = append(in.damage, damage)
	}
}

// damaged reports whether damage was found in a file whose name begins as given.
func (in *inspection) damaged(prefix string) bool {
	return slices.ContainsFunc(in.damage, func(d Damage) bool { return strings.HasPrefix(d.File, prefix) })
}

// blank reports whether there is no store yet.
func (in *inspection) blank() bool {
	return !holdsStore(in.names)
}

// marker returns the value of the newest marker with the given prefix, if there is one.
func (in *inspection) marker(prefix string) (value string, found bool) {
	for _, name := range in.names {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			_, value, found = strings.Cut(rest, ".") // after its own number
		}
	}
	return value, found
}

func (in *inspection) missMarker(prefix string) {
	if !in.damaged(prefix) { // or else the inventory has given its whole name
		in.note(damagef(prefix+"*", "is missing"))
	}
}

func (in *inspection) checkManifest() {
	if _, found := in.marker(formatMarker); !found && optionsFile.newest(in.names) != 0 {
		in.missMarker(formatMarker)
	}
	name, found := in.marker(manifestMarker)
	if !found {
		in.missMarker(manifestMarker)
		name = manifestFile.name(manifestFile.newest(in.names))
	}
	var err error
	in.manifest, err = readManifest(in.dir, name)
	if manifestFile.matches(name) || found {
		in.note(err)
	}
	in.manifestInDoubt = !found || in.damaged(name)
}

func (in *inspection) checkOptions() {
	name := optionsFile.name(optionsFile.newest(in.names))
	if !optionsFile.matches(name) {
		return
	}
	text, err := in.dir.read(name)
	if err == nil {
		options := pebbleOptions(in.dir.fs, nil)
		options.EnsureDefaults()
		err = options.CheckCompatibility(in.dir.path, string(text))
	}
	in.note(blame(name, err))
}

// liveLogs returns the numbers of the logs that are not yet in the tables, in order.
func (in *inspection) liveLogs() (numbers []uint64) {
	for _, name := range in.names {
		number := logFile.number(name)
		if number >= max(1, in.manifest.oldestLog) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// checkLogs finds what the logs themselves can show, which matters most without an inventory.
func (in *inspection) checkLogs() {
	live := in.liveLogs()
	var next pebble.SeqNum // of the batch that must follow those seen
	for i, number := range live {
		name := logFile.name(number)
		log, err := in.dir.read(name)
		in.note(blame(name, err))
		if at, found := findDamage(log, number); found {
			in.note(damagef(name, "is unreadable at byte %d, and was synced beyond that", at))
		}
		first := true
		for batch := range batches(log, number) {
			header, _ := batchrepr.ReadHeader(batch)
			if first && next != 0 && header.SeqNum > next {
				in.note(damagef(logFile.name(live[i-1]), "ends early, or the log after it is missing"))
			}
			first, next = false, header.SeqNum+pebble.SeqNum(header.Count)
		}
	}

	// An opening makes a manifest, a log and then an options file. If it got that far, there is a log
	// from the manifest's oldest on: that very one or, until the next flush, the one of the opening.
	opened, oldest := optionsFile.newest(in.names), in.manifest.oldestLog
	complete := manifestFile.number(in.manifest.name) < opened
	if complete && len(in.damage) == 0 && (len(live) == 0 || live[0] > max(oldest, opened)) {
		in.miss(strings.Join(in.firstLogNames(opened), " or "))
	}
}

// firstLogNames returns the names that the first live log may have had. No file records the number of an opening's
// log. It lies shortly before that of the options file, but a compaction may take numbers on either side of it.
func (in *inspection) firstLogNames(opened uint64) (names []string) {
	const most = 16
	oldest := in.manifest.oldestLog
	for number := opened - 1; number >= oldest && number > manifestFile.number(in.manifest.name) && len(names) < most; number-- {
		if _, isTable := in.manifest.tables[tableFile.name(number)]; !isTable {
			names = append(names, logFile.name(number))
		}
	}
	if len(names) == 0 {
		return []string{logFile.name(max(oldest, opened-1))}
	}
	slices.Reverse(names)
	return names
}

// miss notes a file that the manifest asks for. The fault may lie with a manifest that has lost its last edits.
func (in *inspection) miss(name string) {
	switch {
	case in.listed:
		in.note(damagef(name, "is missing"))
	case in.manifest.torn:
		in.note(damagef(in.manifest.name, "is cut short or unreadable"))
	default:
		in.note(damagef(name, "is missing, or %s is cut short", in.manifest.name))
	}
	in.manifestInDoubt = in.manifestInDoubt || !in.listed
}

// checkTables checks every table's size. It reads the suspect one, and the others from the
// smallest up to a limit in bytes, which takes in all of a small store.
func (in *inspection) checkTables(limit int64) {
	if in.damaged(in.manifest.name) {
		return // its list is out of date
	}
	sizes := in.manifest.tables
	bySize := func(a, b string) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(sizes), bySize) {
		limit -= sizes[name]
		if _, found := slices.BinarySearch(in.names, name); !found {
			in.miss(name)
			continue
		}
		switch info, err := in.dir.fs.Stat(in.dir.join(name)); {
		case err != nil:
			in.note(blame(name, err))
		case info.Size() != sizes[name]:
			in.note(damagef(name, "has %d bytes, and %d were written to it", info.Size(), sizes[name]))
		case limit >= 0 || name == in.inventory.suspect:
			in.note(checkTable(in.dir, name))
		}
	}
}

// tryOpen has Pebble open the store read-only, and checks its format.
func (in *inspection) tryOpen(lock *pebble.Lock, log *slog.Logger) error {
	options := pebbleOptions(in.dir.fs, log)
	options.ReadOnly, options.Lock = true, lock
	options.EventListener = &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
		in.note(damageOf(in.dir, info))
	}}
	db, err := pebble.Open(in.dir.path, options)
	if pebble.IsCorruptionError(err) { // it does not say in which log
		var logs []string
		for _, number := range in.liveLogs() {
			logs = append(logs, logFile.name(number))
		}
		return blame(strings.Join(logs, " or "), err)
	}
	if err != nil {
		return err
	}
	defer db.Close()
	err = get(db, formatKey, checkFormat)
	if len(in.damage) > 0 {
		return nil
	}
	return err
}
