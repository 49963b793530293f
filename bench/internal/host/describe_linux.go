package host

import (
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Describe returns the processor, memory, kernel and Go version in one line.
// It leaves out what the machine does not tell.
func Describe() string {
	var facts []string
	if model, err := procField("/proc/cpuinfo", "model name"); err == nil {
		facts = append(facts, model)
	}
	facts = append(facts, fmt.Sprintf("%d cores (%s)", runtime.NumCPU(), runtime.GOARCH))
	if memory, err := procBytes("/proc/meminfo", "MemTotal"); err == nil {
		facts = append(facts, fmt.Sprintf("%.1f GiB", float64(memory)/(1<<30)))
	}
	if name := new(unix.Utsname); unix.Uname(name) == nil {
		facts = append(facts, "Linux "+unix.ByteSliceToString(name.Release[:]))
	}
	return strings.Join(append(facts, runtime.Version()), ", ")
}

// InMemory reports whether dir is on a tmpfs, where fsync costs nothing.
func InMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}
