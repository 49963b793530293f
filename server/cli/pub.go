package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

// maxInputBytes bounds what is read for one message. The server's limit is lower.
const maxInputBytes = 64 << 20

type pubCommand struct {
	target      target
	file        string
	contentType string
	qos         string
	retained    bool
	deleted     bool
	appends     bool
	headers     [][2]string
	ifSeq       uint64
	key         string
	expiresIn   time.Duration
	delayMS     int64
	deliverAt   int64
	supersedes  []subject.Pattern
	wait        time.Duration

	publisher *client.Publisher // set by run

	// Set by prepare.
	subject     subject.Subject // empty if the input is whole message objects
	format      format
	fields      client.Object // what the command line adds to every message
	valueFields client.Object // and to every one that is not a deletion
	condition   client.Object // and to the first alone
}

func newPub() *cobra.Command {
	var c pubCommand
	cmd := &cobra.Command{
		Use:   "pub [SUBJECT [DATA]]",
		Short: "Publish an argument, a file, or each line of standard input",
		Long: `Publish DATA, a file, or each line of standard input as it arrives. Data that parses as JSON
is JSON, data that starts with { or [ and does not parse is an error, and anything else is a string.
With no SUBJECT, each line is a whole message object. With --deleted, there is no data.
With --append, data is text to add to the subject's, and standard input is added as it arrives.

Guaranteed messages are retried through a restart of the server, and take effect once.
In a pipe, the answer to each message is a line of JSON.`,
		Example: `  tidegate pub /stocks/IBM '{"price":231.5}'
  tidegate pub /stocks/IBM --deleted
  tidegate pub /cameras/door --file door.jpg --content-type image/jpeg
  tidegate pub /vans/07/commands stop --expires-in 30s
  tidegate pub /fleet/all/stop true --supersedes '/fleet/van/*/drive' --wait 30s
  tidegate pub /jobs/remind '{"user":7}' --delay 2d
  tidegate pub /orders/7 '{"paid":true}' --if-seq 41 --header tenant=acme
  make 2>&1 | tidegate pub /builds/7/log --append
  go test -json ./... | tidegate pub /demo/ci
  tail -f app.log | tidegate pub /logs/app --content-type text/plain
  echo '{"subject":"/stocks/IBM","qos":"standard","data":231.5}' | tidegate pub`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.Var(textFlag(&c.file, "FILE"), "file", "publish this whole file as one message; - is standard input")
	flags.Var(textFlag(&c.contentType, "TYPE"), "content-type", "application/json: JSON only; text/plain: a string; any other: bytes")
	flags.Var(choiceFlag(&c.qos, "guaranteed", "standard"), "qos", "(default: as the server's rules say, else guaranteed)")
	flags.BoolVar(&c.retained, "retained", true, "replace the snapshot; turn off with --retained=false")
	flags.BoolVar(&c.deleted, "deleted", false, "remove the snapshot, and tell the subscribers")
	flags.BoolVar(&c.appends, "append", false, "add the data to the subject's text")
	flags.Var(headerFlag(&c.headers), "header", "send a header with each message; may be repeated")
	flags.Var(seqFlag(&c.ifSeq, 0), "if-seq", "publish only if the subject's value has this seq, or with 0 if it has none")
	flags.Var(textFlag(&c.key, "KEY"), "idempotency-key", "let the command take effect once, however often it is run")
	flags.Var(durationFlag(&c.expiresIn, ""), "expires-in", "deliver no message later than this after it is first sent")
	flags.Var(delayFlag(&c.delayMS), "delay", "keep each message from consumers for this long after the server takes it")
	flags.Var(timeFlag(&c.deliverAt), "deliver-at", "or until this time: RFC 3339, or milliseconds since 1970")
	flags.Var(patternsFlag(&c.supersedes), "supersedes", "cancel the earlier messages of this pattern that consumers have not had; may be repeated")
	flags.Var(durationFlag(&c.wait, ""), "wait", `then wait up to this long for the consumers, and end as "tidegate deliveries" does`)
	c.target.addFlags(cmd)
	c.target.addRetryFlag(cmd)
	return cmd
}

func (c *pubCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.prepare(cmd, args); err != nil {
		return usageError{err}
	}
	need := cmp.Or(subject.Pattern(c.subject), "/**")
	server, out, err := c.target.open(cmd, grant.Grant{Publish: append(subject.Set{need}, c.supersedes...)})
	if err != nil {
		return err
	}

	c.publisher = server.Publisher()

	var data []byte
	switch {
	case len(args) == 2:
		data = []byte(args[1])
	case len(args) == 1 && c.deleted:
	case c.streamsText(args):
		return c.appendStream(cmd.Context(), server, out, cmd.InOrStdin())
	case c.readsWhole():
		if data, err = readWhole(c.file, cmd.InOrStdin()); err != nil {
			return err
		}
	default:
		if display.IsTerminal(cmd.InOrStdin()) {
			server.Notify("type a message on each line; Ctrl-D ends")
		}
		s := stream{pub: c, out: out}
		return s.publish(cmd.Context(), cmd.InOrStdin())
	}

	text, err := c.format.decode(data)
	if err != nil {
		return err
	}
	draft, err := c.draft(text, "")
	if err != nil {
		return err
	}
	results, err := c.send(cmd.Context(), []client.Object{draft.Fill(c.condition...)})
	if err != nil {
		return err
	}
	if err := out.Result(results[0]); err != nil || c.wait == 0 {
		return err
	}
	if results[0].Seq == 0 {
		return unackedError{errors.New("the server has published it as standard, which no consumer gets; --wait needs a guaranteed message")}
	}
	return reportView{limit: noLimit, wait: c.wait}.show(cmd.Context(), server, out, results[0].Seq)
}

// draft makes a message object of one decoded input. keySuffix tells it from the others of its run.
func (c *pubCommand) draft(input []byte, keySuffix string) (draft client.Object, err error) {
	switch {
	case c.subject == "":
		draft, err = wholeMessage(input)
	case !c.deleted:
		draft, err = c.format.data(input)
	}
	if c.key != "" {
		draft = draft.Fill(client.Text("idempotency_key", c.key+keySuffix))
	}
	draft = draft.Fill(c.fields...)
	if !draft.Deletes() {
		draft = draft.Fill(c.valueFields...)
	}
	return c.delay(draft), err
}

// delay gives draft the time of the command line, unless it has one of its own in either form.
func (c *pubCommand) delay(draft client.Object) client.Object {
	switch {
	case draft.Has("delay_ms") || draft.Has("deliver_at"):
		return draft
	case c.delayMS != 0:
		return draft.Fill(client.Member{Name: "delay_ms", Value: strconv.AppendInt(nil, c.delayMS, 10)})
	case c.deliverAt != 0:
		return draft.Fill(client.Member{Name: "deliver_at", Value: strconv.AppendInt(nil, c.deliverAt, 10)})
	default:
		return draft
	}
}

// send publishes drafts. Their time to expire starts now, and no retry extends it.
func (c *pubCommand) send(ctx context.Context, drafts []client.Object) ([]message.Result, error) {
	if c.expiresIn > 0 {
		expiry := client.Member{Name: "expires_at", Value: strconv.AppendInt(nil, time.Now().Add(c.expiresIn).UnixMilli(), 10)}
		for i, d := range drafts {
			if !d.Deletes() {
				drafts[i] = d.Fill(expiry)
			}
		}
	}
	return c.publisher.Publish(ctx, drafts)
}

func readWhole(file string, in io.Reader) ([]byte, error) {
	if file != "" && file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		in = f
	}
	data, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(data) > maxInputBytes {
		return nil, fmt.Errorf("the input is longer than %d bytes; split it into smaller messages", maxInputBytes)
	}
	return data, err
}
