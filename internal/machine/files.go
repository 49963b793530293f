package machine

import "fmt"

// The process's descriptors are divided once, so that no use can take those of another:
// the store's, a few for odds and ends, sockets that the node dials, and sockets that it accepts.
const (
	leastFiles = 256
	otherFiles = 32 // the standard streams, pollers, the listener, NATS, a key set, and files that are read in passing
)

// CheckFiles returns an error if a server cannot run within [Files].
func CheckFiles() error {
	if files := Files(); files < leastFiles {
		return fmt.Errorf("the limit of open files is %d, and a server needs %d or more; raise it with ulimit -n, systemd's LimitNOFILE or Docker's --ulimit nofile",
			files, leastFiles)
	}
	return nil
}

// StoreFiles returns how many of [Files] are reserved for the store. It must keep within
// them, counting its tables, its logs and the files that it is writing.
func StoreFiles() int {
	const least, most = 96, 1024 // Pebble caches at least 64 tables, and by default 1,000
	return min(max(Files()/8, least), most)
}

// DialledFiles returns how many are reserved for sockets to webhooks and brokers, on a node that has any.
func DialledFiles() int {
	const most = 16 << 10
	return min(Files()/8, most)
}

// AcceptedFiles returns how many are left for the sockets of clients, and how many of those
// may be WebSockets and event streams. The difference keeps room for publishers and health checks.
func AcceptedFiles(dials bool) (all, lasting int) {
	files := Files()
	all = files - StoreFiles() - otherFiles
	if dials {
		all -= DialledFiles()
	}
	return max(all, 0), max(all-min(files/32*3, max(512, files/50)), 0)
}
