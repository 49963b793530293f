package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newBackup() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running server's data to a file",
		Long: `Save the store of a running server as it is at one moment. FILE is replaced only once the
backup has arrived whole. A FILE of - is standard output.`,
		Example: `  tidegate backup tidegate-$(date +%F).tar.gz
  tidegate backup latest.tar.gz --url https://push.example.com --token "$ADMIN_TOKEN"`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			server, _, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			backup, bytes, err := server.Admin().Backup(ctx)
			if err != nil {
				return err
			}
			defer backup.Close()

			p := &progress{Reader: backup, total: bytes, told: time.Now(), tell: server.Notify}
			save := func(w io.Writer) error { return history.CheckBackup(io.TeeReader(p, w)) }
			if args[0] == "-" {
				err = save(cmd.OutOrStdout())
			} else {
				err = replaceFile(args[0], save)
			}
			if err == nil {
				p.tell("saved a backup of " + megabytes(p.done))
			}
			return err
		},
	}
	t.addFlags(cmd)
	return cmd
}

// replaceFile leaves the file as it was unless write succeeds.
func replaceFile(path string, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func newRestore() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data directory from a backup",
		Long: `Make the store of a data directory from a backup. The directory must not have one yet.
A backup that is damaged or cut off is refused. A FILE of - is standard input.`,
		Example: "  tidegate restore latest.tar.gz --data-dir /var/lib/tidegate",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			p := &progress{Reader: cmd.InOrStdin(), told: time.Now(), tell: display.New(cmd.ErrOrStderr(), false).Status}
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				if info, err := file.Stat(); err == nil {
					p.total = info.Size()
				}
				p.Reader = file
			}
			state, err := history.Restore(p, cfg.StoreDir(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			if err == nil {
				p.tell(fmt.Sprintf("restored everything through seq %d into %s", state.Head, cfg.DataDir))
				p.tell("if any of it is past history.max_age or another limit, the server keeps it until you run `tidegate retention resume`")
			}
			return err
		},
	}
	s.addFlags(cmd)
	return cmd
}

// A progress says, every second, how much has been read.
type progress struct {
	io.Reader
	done, total int64 // a total of zero is unknown
	told        time.Time
	tell        func(string)
}

func (p *progress) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.done += int64(n)
	if time.Since(p.told) >= time.Second {
		status := megabytes(p.done)
		if p.total > 0 {
			status += " of " + megabytes(max(p.done, p.total))
		}
		p.tell(status)
		p.told = time.Now()
	}
	return n, err
}

func megabytes(bytes int64) string {
	return fmt.Sprintf("%.2f MB", float64(bytes)/1e6)
}
