package history

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestRewriteLeavesNoDeletedValueOrKeyInAnyFile(t *testing.T) {
	dir := t.TempDir() + "/store"
	s := testkit.Must(Open(vfs.Default, dir, quiet))
	defer func() { _ = s.Close() }()
	user, secret, kept := rand.Text(), rand.Text(), rand.Text()
	name := subject.Subject("/" + user)
	// The name ends tables, so the manifest has it, and the secret is deeper in its logs than later writes reach.
	for round := range 4 {
		write(s, func(b *Batch) {
			b.Append(&message.Message{Subject: "/~", Data: append(make([]byte, 64<<10), kept...)}, 0, 0)
			b.Append(&message.Message{Subject: name, Data: []byte(secret)}, 0, 0)
		})
		testkit.Must(0, s.db.Flush())
		if round == 1 {
			testkit.Must(0, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
		}
	}
	// A table with nothing beneath it is moved to the bottom as it is, and Pebble does not mind a few deletions there.
	write(s, func(b *Batch) {
		for i := range 50 {
			b.AddRequest(&message.Message{Subject: "/~", ReplyTo: subject.Subject(fmt.Sprint("/~", i))})
		}
	})
	testkit.Must(0, errors.Join(s.db.Delete(requestKey(name, name), pebble.NoSync), s.db.Compact(t.Context(), []byte{tableRequests}, []byte{tableRequests + 1}, false)))
	reader := testkit.Must(s.db.NewIter(nil))
	write(s, func(b *Batch) { b.EraseSubject(name, b.state.Head, 100) })

	done := make(chan error, 1)
	go func() { done <- s.Rewrite(t.Context()) }()
	testkit.Eventually(t, "there is a new manifest", func() bool { return testkit.Must(s.currentManifest()) > 1 })
	if len(done) > 0 {
		t.Error("it did not wait for the read that has the old tables")
	}
	testkit.Must(0, errors.Join(reader.Close(), <-done))
	for what, marker := range map[string]string{"data": secret, "name": user} {
		if files := testkit.FilesWith(dir, marker); len(files) > 0 {
			t.Errorf("the %s is still in %v", what, files)
		}
	}

	// Pebble goes on without the logs that it had put by.
	for range 4 {
		write(s, func(b *Batch) { b.Append(&message.Message{Subject: "/~", Data: []byte("1")}, 0, 0) })
		testkit.Must(0, s.db.Flush())
	}
	testkit.Must(0, errors.Join(s.Backup(dir+".backup", func(int64) io.Writer { return io.Discard }), s.Close()))
	s = testkit.Must(Open(vfs.Default, dir, quiet))
	if seqs := readAll(s, Range{Patterns: subject.Set{"/**"}, Through: s.state.Head}); len(seqs) != 8 || len(testkit.FilesWith(dir, kept)) == 0 {
		t.Errorf("history has %v", seqs)
	}
}

// A crashingFS keeps what a power loss would leave before each change of a directory.
type crashingFS struct {
	*vfs.MemFS
	left chan *vfs.MemFS
}

func (c crashingFS) crash() {
	select {
	case c.left <- c.CrashClone(vfs.CrashCloneCfg{}):
	default:
	}
}

func (c crashingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !tableFile.matches(c.PathBase(path)) {
		c.crash()
	}
	return c.MemFS.Create(path, category)
}

func (c crashingFS) Remove(path string) error {
	if !tableFile.matches(c.PathBase(path)) {
		defer c.crash()
	}
	return c.MemFS.Remove(path)
}

func TestStoreOpensAfterAPowerLossInARewrite(t *testing.T) {
	disk := crashingFS{vfs.NewCrashableMem(), make(chan *vfs.MemFS, 100)}
	s := testkit.Must(Open(disk, "store", quiet))
	write(s, func(b *Batch) {
		b.Append(&message.Message{Subject: "/a"}, 0, 0)
		b.Append(&message.Message{Subject: "/b"}, 0, 0)
	})
	write(s, func(b *Batch) { b.EraseSubject("/a", 2, 10) })
	for len(disk.left) > 0 {
		<-disk.left
	}
	testkit.Must(0, errors.Join(s.Rewrite(t.Context()), s.Close()))
	close(disk.left)
	for left := range disk.left {
		s := testkit.Must(Open(left, "store", quiet))
		if seqs := readAll(s, Range{Patterns: subject.Set{"/**"}, Through: 2}); len(seqs) != 1 || seqs[0] != 2 {
			t.Errorf("history has %v", seqs)
		}
		testkit.Must(0, s.Close())
	}
}

// A fullFS is nearly full.
type fullFS struct{ vfs.FS }

func (fullFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 20, TotalBytes: 1 << 30}, nil
}

func TestRewriteDoesNotFillTheDisk(t *testing.T) {
	s := testkit.Must(Open(fullFS{vfs.NewMem()}, "store", quiet))
	defer s.Close()
	write(s, func(b *Batch) { b.Append(&message.Message{Subject: "/a"}, 0, 0) })
	if err := s.Rewrite(t.Context()); !errors.Is(err, ErrNoRoom) {
		t.Errorf("got %v", err)
	}
}
