package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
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
	return readTable(dir, name, func(table *sstable.Reader) error {
		layout, err := table.Layout() // which checks the blocks of the index, as opening did those that describe the table
		if err != nil {
			return err
		}
		blocks := []block.Handle{layout.RangeDel, layout.RangeKey, layout.BlobReferenceIndex}
		for _, b := range layout.Data {
			blocks = append(blocks, b.Handle)
		}
		for _, b := range layout.Filter {
			blocks = append(blocks, b.Handle)
		}
		file, err := dir.fs.Open(dir.join(name))
		if err != nil {
			return err
		}
		return errors.Join(checkBlocks(bufio.NewReaderSize(file, 64<<10), blocks, table.BlockReader().ChecksumType()), file.Close())
	})
}

// checkBlocks checks the blocks as they are stored. Pebble's own check also decompresses them, which takes most of its time.
func checkBlocks(file *bufio.Reader, blocks []block.Handle, checksum block.ChecksumType) error {
	blocks = slices.DeleteFunc(blocks, func(b block.Handle) bool { return b.Length == 0 })
	slices.SortFunc(blocks, func(a, b block.Handle) int { return cmp.Compare(a.Offset, b.Offset) })
	var stored []byte
	end := 0 // of what has been read
	for _, b := range blocks {
		if _, err := file.Discard(int(b.Offset) - end); err != nil {
			return err
		}
		size := int(b.Length) + block.TrailerLen
		stored, end = slices.Grow(stored[:0], size)[:size], int(b.Offset)+size
		if _, err := io.ReadFull(file, stored); err != nil {
			return err
		}
		if err := block.ValidateChecksum(checksum, stored, b); err != nil {
			return err
		}
	}
	return nil
}
