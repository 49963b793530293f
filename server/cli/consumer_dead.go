package cli

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newDeadLetters() *cobra.Command {
	return asAdmin(&cobra.Command{
		Use:   "dead-letters NAME",
		Short: "List the messages that a consumer has given up on",
		Long: `List a consumer's dead letters by seq, each with the time and the reason of its death.
In a pipe each is a line of JSON.`,
		Example: `  tidegate consumer dead-letters billing
  tidegate consumer dead-letters billing | jq 'select(.reason == "rejected").message.seq'`,
		Args: nameAlone,
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		empty := true
		err := server.Consumers().DeadLetters(cmd.Context(), args[0], func(d client.DeadLetter) error {
			empty = false
			return out.DeadLetter(d)
		})
		if err == nil && empty && !out.WantsJSON() {
			server.Notify(args[0] + " has no dead letters")
		}
		return err
	})
}

func newRedrive() *cobra.Command {
	var seqs []uint64
	var mark consume.DeadLetterMark
	cmd := asAdmin(&cobra.Command{
		Use:   "redrive NAME [SEQ...]",
		Short: "Deliver dead letters again",
		Long: `Make the dead letters with these seqs pending again, or all if none is named. Their attempts
start over. One that has expired stays dead.`,
		Example: `  tidegate consumer redrive billing 41 42
  tidegate consumer redrive billing`,
		Args: nameAndSeqs(&seqs),
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		n, err := server.Consumers().Redrive(cmd.Context(), args[0], seqs, mark)
		if err != nil {
			return err
		}
		if n < len(seqs) {
			server.Notify(fmt.Sprintf("skipped %d of %d: expired, or not among the dead letters", len(seqs)-n, len(seqs)))
		}
		return out.Outcome("redrove "+messages(n), "redriven", n)
	})
	addMarkFlag(cmd, &mark)
	return cmd
}

func newPurge() *cobra.Command {
	var seqs []uint64
	var mark consume.DeadLetterMark
	var all bool
	cmd := asAdmin(&cobra.Command{
		Use:   "purge NAME [SEQ...]",
		Short: "Delete dead letters",
		Long:  "Delete the dead letters with these seqs for good, or all with --all. Pending messages stay.",
		Example: `  tidegate consumer purge billing 41 42
  tidegate consumer purge billing --all
  tidegate consumer purge billing --all --mark "$mark"`,
		Args: cobra.MatchAll(nameAndSeqs(&seqs), func(*cobra.Command, []string) error {
			if all == (len(seqs) > 0) {
				return usagef("give either the seqs of the dead letters to delete, or --all")
			}
			return nil
		}),
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		n, err := server.Consumers().Purge(cmd.Context(), args[0], seqs, mark)
		if err != nil {
			return err
		}
		if n < len(seqs) {
			server.Notify(fmt.Sprintf("skipped %d of %d: not among the dead letters", len(seqs)-n, len(seqs)))
		}
		return out.Outcome("purged "+messages(n), "purged", n)
	})
	cmd.Flags().BoolVar(&all, "all", false, "delete every dead letter")
	addMarkFlag(cmd, &mark)
	return cmd
}

func addMarkFlag(cmd *cobra.Command, mark *consume.DeadLetterMark) {
	usage := "leave those that have died since \"tidegate consumer show\" gave this `MARK`"
	cmd.Flags().Func("mark", usage, func(text string) error { return mark.UnmarshalText([]byte(text)) })
}

// nameAndSeqs accepts a consumer's name and any number of seqs, which it stores without repeats.
func nameAndSeqs(seqs *[]uint64) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := nameFirst(cmd, args); err != nil {
			return err
		}
		for _, arg := range args[1:] {
			seq, err := strconv.ParseUint(arg, 10, 53)
			if err != nil || seq == 0 {
				return usagef(`%.40q is not a seq; give a number that "tidegate consumer dead-letters" shows, such as 42`, arg)
			}
			*seqs = append(*seqs, seq)
		}
		slices.Sort(*seqs)
		*seqs = slices.Compact(*seqs)
		return nil
	}
}
