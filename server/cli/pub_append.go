package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/media"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

// pieceBytes bounds a piece of a stream of text.
const pieceBytes = 32 << 10

func (c *pubCommand) prepareAppend(args []string) error {
	if !c.appends {
		return nil
	}
	if c.format.kind == media.Unstated {
		c.format.kind = media.Text
	}
	c.valueFields = c.valueFields.Fill(client.Member{Name: "append", Value: []byte("true")})
	switch {
	case c.deleted || !c.retained:
		return errors.New("--append adds to the snapshot; leave out --deleted and --retained=false")
	case c.format.kind == media.Bytes:
		return errors.New("--append is for text; leave out --content-type, or give text/plain or application/json")
	case c.streamsText(args) && c.key != "":
		return errors.New("another run may cut standard input into other pieces, so --idempotency-key cannot match them; add --file - to send it as one")
	case c.streamsText(args) && c.format.charset != "" && !strings.EqualFold(c.format.charset, "utf-8"):
		return errors.New("--append reads standard input as UTF-8; convert it, or add --file - to send it as one piece")
	}
	return nil
}

// streamsText reports whether standard input is one text, to be sent in pieces.
func (c *pubCommand) streamsText(args []string) bool {
	return c.appends && len(args) == 1 && c.file == "" && c.format.kind == media.Text
}

// appendStream adds the input to the subject's text as it arrives, without waiting for the ends of lines.
// What arrives during one publish is the next piece.
func (c *pubCommand) appendStream(ctx context.Context, server *client.Client, out *display.Output, in io.Reader) error {
	if display.IsTerminal(in) {
		server.Notify("type the text; Ctrl-D ends")
	}
	appended, condition := 0, c.condition
	err := eachPiece(in, func(piece []byte) error {
		draft, err := c.draft(piece, "")
		if err != nil {
			return err
		}
		results, err := c.send(ctx, []client.Object{draft.Fill(condition...)})
		if err != nil {
			return err
		}
		appended, condition = appended+len(piece), nil
		if out.WantsJSON() {
			return out.Result(results[0])
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n%d bytes appended before that", err, appended)
	}
	if out.WantsJSON() {
		return nil
	}
	return out.Text(fmt.Sprintf("appended %d bytes", appended))
}

var errNotText = errors.New("the input is not UTF-8; convert it, since --append takes only text")

// eachPiece passes on what each read gives, in whole characters. A piece is valid only during its call.
func eachPiece(in io.Reader, take func(piece []byte) error) error {
	buffer, held := make([]byte, pieceBytes), 0
	for {
		n, readErr := in.Read(buffer[held:])
		text := buffer[:held+n]
		whole := validPrefix(text)
		if whole > 0 {
			if err := take(text[:whole]); err != nil {
				return err
			}
		}
		held = copy(buffer, text[whole:])
		ended := errors.Is(readErr, io.EOF)
		switch {
		case held > 0 && (ended || utf8.FullRune(buffer[:held])):
			return errNotText
		case ended:
			return nil
		case readErr != nil:
			return readErr
		}
	}
}

// validPrefix returns the length of the UTF-8 that text begins with.
func validPrefix(text []byte) (n int) {
	for n < len(text) {
		r, size := utf8.DecodeRune(text[n:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		n += size
	}
	return n
}
