package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
	"github.com/tidegate/tidegate/server/cli/lines"
)

const batchMessages = 1000

// A stream publishes lines. It sends what it has whenever it would otherwise wait
// for input, so a lone line goes at once and lines that come fast share a batch.
type stream struct {
	pub *pubCommand
	out *display.Output

	batch      []client.Object
	numbers    []int // the line of each message in batch
	published  int
	duplicates int   // among published
	err        error // of the first flush that failed
}

func (s *stream) publish(ctx context.Context, in io.Reader) error {
	r := lines.NewReader(readerFunc(func(p []byte) (int, error) {
		s.flush(ctx)
		if s.err != nil {
			return 0, s.err
		}
		return in.Read(p)
	}), s.pub.format.charset, maxInputBytes)

	var err error
	for err == nil && s.err == nil {
		if err = s.add(r); len(s.batch) == batchMessages {
			s.flush(ctx)
		}
	}
	s.flush(ctx)
	switch {
	case s.err != nil:
		return s.err
	case !errors.Is(err, io.EOF):
		return s.errorAt(r.Number(), err)
	case s.out.WantsJSON():
		return nil
	case s.duplicates > 0:
		return s.out.Text(fmt.Sprintf("published %s, %d of them already before", messages(s.published), s.duplicates))
	default:
		return s.out.Text("published " + messages(s.published))
	}
}

func (s *stream) add(r *lines.Reader) error {
	line, err := r.Next()
	if err != nil {
		return err
	}
	draft, err := s.pub.draft(line, fmt.Sprintf(":%d", r.Number()))
	if err != nil {
		return err
	}
	s.batch, s.numbers = append(s.batch, draft), append(s.numbers, r.Number())
	return nil
}

func (s *stream) flush(ctx context.Context) {
	if len(s.batch) == 0 || s.err != nil {
		return
	}
	results, err := s.pub.send(ctx, s.batch)
	for _, r := range results {
		s.published++
		if r.Duplicate {
			s.duplicates++
		}
		if s.out.WantsJSON() && s.err == nil {
			s.err = s.out.Result(r)
		}
	}
	if err != nil {
		s.err = s.errorAt(s.numbers[len(results)], err)
	}
	s.batch, s.numbers = s.batch[:0], s.numbers[:0]
}

func (s *stream) errorAt(line int, err error) error {
	return fmt.Errorf("line %d: %w\n%s published before that line", line, err, messages(s.published))
}

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
