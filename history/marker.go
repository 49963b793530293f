package history

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/durable"
)

// Pebble creates a manifest and the marker that points to it, and only then syncs their
// directory. A file system that is free to reorder the two could keep the marker alone
// through a power loss, and the store would not open. So markersLast syncs in between.
type markersLast struct {
	vfs.FS
}

func (m markersLast) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(m.PathBase(name), "marker.") {
		if err := durable.SyncDir(m.FS, m.PathDir(name)); err != nil {
			return nil, err
		}
	}
	return m.FS.Create(name, category)
}

func (m markersLast) Unwrap() vfs.FS {
	return m.FS
}
