package host

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the user and system time that all threads of a process have used.
func CPUTime(pid int) (time.Duration, error) {
	// The clock that clock_getcpuclockid(3) returns. It counts nanoseconds,
	// where /proc counts hundredths of a second.
	clock := int32(^pid<<3 | 2)
	var t unix.Timespec
	if err := unix.ClockGettime(clock, &t); err != nil {
		return 0, fmt.Errorf("read CPU time of process %d: %w", pid, err)
	}
	return time.Duration(t.Nano()), nil
}

// ResidentBytes returns the resident set size of a process. The kernel's
// memory for its sockets is not part of that.
func ResidentBytes(pid int) (int64, error) {
	// Unlike VmRSS in status, which may lag, this is counted on request.
	return procBytes(fmt.Sprintf("/proc/%d/smaps_rollup", pid), "Rss")
}

// PeakResidentBytes returns the largest resident set size that a process has had.
func PeakResidentBytes(pid int) (int64, error) {
	return procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
}

// procField returns the value of the first "name: value" line in a file.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func procBytes(path, name string) (int64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	var kib int64
	if _, err := fmt.Sscanf(value, "%d kB", &kib); err != nil {
		return 0, fmt.Errorf("%s in %s: %w", name, path, err)
	}
	return kib << 10, nil
}
