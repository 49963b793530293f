package lines_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tidegate/tidegate/server/cli/lines"
)

func readAll(r *lines.Reader) (all []string, err error) {
	for {
		line, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all = append(all, string(line))
	}
}

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestEveryEncodingGivesTheSameLines(t *testing.T) {
	// In UTF-16 the second line is full of bytes that look like newlines.
	want := []string{"  one", "\u0a00\u0a0a\u010a\u0100\u0a05😊", strings.Repeat("é", 140_000), "last"}
	text := want[0] + "\r\n\n \t\r\n" + strings.Join(want[1:], "\n")
	for name, c := range map[string]struct{ input, declared string }{
		"UTF-8":             {text, ""},
		"UTF-8 with a mark": {"\ufeff" + text, "latin1"},
		"UTF-16LE":          {utf16(t, unicode.LittleEndian, unicode.UseBOM, text), ""},
		"UTF-16BE":          {utf16(t, unicode.BigEndian, unicode.UseBOM, text), ""},
		"declared UTF-16":   {utf16(t, unicode.BigEndian, unicode.IgnoreBOM, text), "UTF-16BE"},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.input), iotest.OneByteReader(strings.NewReader(c.input))} {
			if got, err := readAll(lines.NewReader(in, c.declared, 1<<20)); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %.20q, %v", name, got, err)
			}
		}
	}
}

func TestAFaultNamesItsLineAndYieldsNoPartOfIt(t *testing.T) {
	for reason, in := range map[string]io.Reader{
		"not valid UTF-8":  strings.NewReader("a\n\nb\xff\n"),
		"half a character": strings.NewReader("\xff\xfea\x00\n\x00\n\x00b"),
		"longer than 16":   strings.NewReader("a\n\n" + strings.Repeat("b", 17)),
		"cut off":          io.MultiReader(strings.NewReader("a\n\n12"), iotest.ErrReader(errors.New("cut off"))),
	} {
		r := lines.NewReader(in, "", 16)
		got, err := readAll(r)
		if err == nil || !strings.Contains(err.Error(), reason) || r.Number() != 3 || !slices.Equal(got, []string{"a"}) {
			t.Errorf("%s: got %q, then %v on line %d", reason, got, err, r.Number())
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestALineNeedsNoInputBeyondItsEnd(t *testing.T) {
	for _, input := range []string{"1\n", "\xff\xfe1\x00\n\x00", "\xfe\xff\x001\x00\n"} {
		in := io.MultiReader(strings.NewReader(input), readerFunc(func([]byte) (int, error) {
			t.Errorf("%q: waited for more", input)
			return 0, io.EOF
		}))
		if line, err := lines.NewReader(in, "", 16).Next(); string(line) != "1" || err != nil {
			t.Errorf("%q: got %q, %v", input, line, err)
		}
	}
}
