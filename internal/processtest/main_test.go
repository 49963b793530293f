//go:build unix

package processtest

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

const moduleRoot = "../.."

// patience bounds a wait that may span several elections in NATS. It measures nothing.
const patience = 90 * time.Second

var (
	scratch   string   // lasts as long as the test binary
	sharedRig *rig.Rig // set by sharedNATS
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timeouts and elections, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	var err error
	if scratch, err = os.MkdirTemp("", "processtest-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)

	m.Run()
	if sharedRig != nil {
		sharedRig.Close()
	}
}

var programs = sync.OnceValues(func() (rig.Programs, error) {
	if err := dependOnSources(); err != nil {
		return rig.Programs{}, err
	}
	// The code under test runs in the nodes, so that is where the race detector has to be.
	return rig.Build(context.Background(), scratch, fmt.Sprint("-race=", detectsRaces()))
})

func detectsRaces() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// dependOnSources lists the module's folders. The go command then knows that a cached
// result is void once a file in them changes, which it cannot tell from this package's imports.
func dependOnSources() error {
	return filepath.WalkDir(moduleRoot, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != moduleRoot && (d.Name() == "node_modules" || strings.HasPrefix(d.Name(), ".")) {
			return fs.SkipDir
		}
		return err
	})
}

var sharedNATS = sync.OnceValues(func() (rig.NATS, error) {
	built, err := programs()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	sharedRig = rig.New(built, scratch)
	return sharedRig.StartNATS(ctx, rig.NATSOptions{})
})
