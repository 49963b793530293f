package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestPiecesAreWholeCharactersAndEndAtBadBytes(t *testing.T) {
	for input, want := range map[string]error{"a€\n": nil, "a€\n\xffb": errNotText, "a€\n\xe2\x82": errNotText} {
		var pieces []string
		err := eachPiece(iotest.OneByteReader(strings.NewReader(input)), func(piece []byte) error {
			pieces = append(pieces, string(piece))
			return nil
		})
		if !errors.Is(err, want) || !slices.Equal(pieces, []string{"a", "€", "\n"}) {
			t.Errorf("%q: got %q, %v", input, pieces, err)
		}
	}
}
