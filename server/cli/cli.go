// Package cli is the tidegate command line. docs/commands.md is its manual.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

// The exit statuses.
const (
	exitOK = iota
	exitFailed
	exitUsage
	exitDenied
	exitOutage
	exitUnacked
	exitWarning
	exitFailing
)

// Main runs the command that the process was given, and returns its exit status.
func Main() int {
	parsed := false
	root := newRoot()
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	status := exitStatus(err)
	if !parsed || status == exitUsage {
		status, err = exitUsage, fmt.Errorf("%w\nRun '%s --help' for examples.", err, cmd.CommandPath()) //nolint:revive,staticcheck // the last word to the user
	}
	display.New(os.Stderr, false).Error(err)
	return status
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidegate",
		Short: "Push messages to browsers and devices over WebSockets",
		Long: `Tidegate pushes messages to browsers and devices over WebSockets. A new subscriber
gets the latest value of each subject at once; a returning one also gets what it missed.`,
		Example: `  tidegate serve --demo
  tidegate sub '/demo/**'
  tidegate pub /demo/hello '{"text":"hi"}'`,
		Version:       currentBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(newServe(), newToken(), newPub(), newSub(), newSnapshot(), newHistory(), newConsumer(), newDeliveries(), newTenants(), newCallers(), newHealth(), newUser(), newConnections(), newRecheck(), newErase(), newBackup(), newRestore(), newRepair(), newRetention(), newCluster(), newConfig(), newReload(), newVersion())
	return root
}

// A usageError is a command line that cannot be right, whatever the server or the input.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func exitStatus(err error) int {
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	if _, ok := errors.AsType[*client.OutageError](err); ok {
		return exitOutage
	}
	if _, ok := errors.AsType[unackedError](err); ok {
		return exitUnacked
	}
	if unhealthy, ok := errors.AsType[unhealthyError](err); ok {
		return unhealthy.exitStatus()
	}
	switch fault.Public(err).Code {
	case fault.Unauthorized, fault.TokenExpired, fault.Forbidden:
		return exitDenied
	default:
		return exitFailed
	}
}

// untilSignal returns a context that SIGINT or SIGTERM ends. A second signal ends the process.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	signalled, restoreDefault := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(parent)
	context.AfterFunc(signalled, func() {
		restoreDefault()
		cancel()
	})
	return ctx, restoreDefault
}
