package history

import (
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble cannot open, or even delete, without writing. So a reserve file beside the
// store holds some space back, and is given up when the volume is nearly full.
const (
	reserveFile  = "reserve"
	reserveBytes = 64 << 20
)

// A volume is where a store lies.
type volume struct {
	fs       vfs.FS
	path     string // of the store's parent
	reserved bool
}

// free returns the bytes that can still be written, if the system tells.
func (v *volume) free() (bytes int64, known bool) {
	usage, err := v.fs.GetDiskUsage(v.path)
	return int64(usage.AvailBytes), err == nil
}

// Free returns the free bytes of the volume, if the system tells. It makes the reserve if
// that leaves more than wanted, and releases it in need. One goroutine at a time may call it.
func (v *volume) Free(wanted int64) (free int64, known bool) {
	path := v.fs.PathJoin(v.path, reserveFile)
	free, known = v.free()
	switch {
	case !known:
	case free < reserveBytes/2:
		if err := v.fs.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			v.reserved = false
			return v.free()
		}
	case !v.reserved && free-2*reserveBytes > wanted:
		if file, err := v.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified); err == nil {
			v.reserved = errors.Join(file.Preallocate(0, reserveBytes), file.Close()) == nil
		}
	}
	return free, known
}
