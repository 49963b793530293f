package history

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2/sstable"
)

// readTable lends f one of Pebble's tables, outside of any database. A failure of either is [Damage].
func readTable(dir directory, name string, f func(*sstable.Reader) error) error {
	file, err := dir.fs.Open(dir.join(name))
	if err != nil {
		return blame(name, err)
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(blame(name, err), file.Close())
	}
	options := pebbleOptions(dir.fs, nil)
	options.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		return errors.Join(blame(name, err), readable.Close())
	}
	return blame(name, errors.Join(f(table), table.Close()))
}

// checkTable reads all of a table, and returns [Damage] unless every checksum is right.
func checkTable(dir directory, name string) error {
	return readTable(dir, name, (*sstable.Reader).ValidateBlockChecksums)
}
