package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/media"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
)

// prepare checks the command line, and works out what it adds to the messages.
func (c *pubCommand) prepare(cmd *cobra.Command, args []string) (err error) {
	switch {
	case len(args) > 2:
		return fmt.Errorf("got %d arguments; put the data in quotes to make it one", len(args))
	case c.deleted && (len(args) == 2 || c.file != "" || c.contentType != ""):
		return errors.New("--deleted takes no data; give just one SUBJECT")
	case c.deleted && (!c.retained || c.expiresIn > 0 || c.delayMS != 0 || c.deliverAt != 0):
		return errors.New("a deletion takes effect at once and for good; leave out --retained, --expires-in, --delay and --deliver-at")
	case len(args) == 2 && c.file != "":
		return errors.New("DATA and --file exclude each other; keep one")
	case len(args) == 2 && cmd.Flags().Changed("retained") && c.retained && args[1] == "false":
		return errors.New("write --retained=false with the equals sign, and give the data after the subject")
	case len(args) == 0 && (c.file != "" || c.contentType != ""):
		return errors.New("--file and --content-type need a SUBJECT; give whole message objects on standard input")
	case c.wait > 0 && len(args) < 2 && c.file == "" && (len(args) == 0 || !c.deleted):
		return errors.New("--wait is for one message; give a SUBJECT with DATA, --file or --deleted")
	case c.qos == "standard" && (c.wait > 0 || c.supersedes != nil):
		return errors.New("--wait and --supersedes need a guaranteed message; leave out --qos standard")
	case !utf8.ValidString(c.key):
		return errors.New("the idempotency key is not valid UTF-8; give it as text")
	}
	if err := atMostOne(cmd, "delay", "deliver-at"); err != nil {
		return err
	}
	if len(args) > 0 {
		if c.subject, err = subject.Parse(args[0]); err != nil {
			return err
		}
		c.fields = c.fields.Fill(client.Text("subject", string(c.subject)))
	}
	if c.qos != "" {
		c.fields = c.fields.Fill(client.Text("qos", c.qos))
	}
	if cmd.Flags().Changed("retained") {
		c.valueFields = client.Object{{Name: "retained", Value: strconv.AppendBool(nil, c.retained)}}
	}
	if c.deleted {
		c.fields = c.fields.Fill(client.Member{Name: "deleted", Value: []byte("true")})
	}
	if c.supersedes != nil {
		c.fields = c.fields.Fill(client.Member{Name: "supersedes", Value: wire.Marshal(c.supersedes)})
	}
	if c.format, err = parseFormat(c.contentType); err != nil {
		return err
	}
	return cmp.Or(c.prepareHeaders(), c.prepareAppend(args), c.prepareCondition(cmd, args))
}

// readsWhole reports whether the input, if there is any to read, is one message.
func (c *pubCommand) readsWhole() bool {
	return c.file != "" || c.format.kind == media.Bytes // bytes have no lines
}

func (c *pubCommand) prepareHeaders() error {
	headers, err := message.NewHeaders(func(yield func(name, value string) bool) {
		for _, h := range c.headers {
			if !yield(h[0], h[1]) {
				return
			}
		}
	})
	if headers != "" {
		c.fields = c.fields.Fill(client.Member{Name: "headers", Value: []byte(headers)})
	}
	return err
}

func (c *pubCommand) prepareCondition(cmd *cobra.Command, args []string) error {
	if !cmd.Flags().Changed("if-seq") {
		return nil
	}
	if len(args) == 0 || len(args) == 1 && !c.deleted && !c.readsWhole() && !c.streamsText(args) {
		return errors.New(`--if-seq is for one message or one text; give a SUBJECT with DATA, --file, --deleted or --append, or "if_seq" in each whole message`)
	}
	c.condition = client.Object{{Name: "if_seq", Value: strconv.AppendUint(nil, c.ifSeq, 10)}}
	return nil
}
