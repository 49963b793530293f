package charset_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/internal/charset"
)

func TestTextBecomesUTF8(t *testing.T) {
	for _, c := range []struct{ name, text, declared, want string }{
		{"empty", "", "", ""},
		{"UTF-8 with CRLF", "é\r\n🚚", "", "é\r\n🚚"},
		{"a real replacement character", "\ufffd", "UTF-8", "\ufffd"},
		{"only the first mark goes", "\ufeff\ufeffa", "", "\ufeffa"},
		{"a mark beats the declaration", "\ufeffé", "iso-8859-1", "é"},
		{"UTF-16 without a mark", "\x00a\x00\xe9", "utf-16be", "aé"},
		{"a real replacement character in UTF-16", "\xff\xfe\xfd\xff", "", "\ufffd"},
		{"Latin-1", "caf\xe9", "ISO-8859-1", "café"},
		{"Windows-1252", "\x80", "windows-1252", "€"},
		{"Shift JIS", "\x93\xfa\x96\x7b", "shift_jis", "日本"},
		{"ASCII", "plain", "us-ascii", "plain"},
	} {
		if got, err := charset.Decode([]byte(c.text), c.declared); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestInvalidTextIsRefusedAndNeverRepaired(t *testing.T) {
	for _, c := range []struct{ name, text, declared, words string }{
		{"undeclared Latin-1", "caf\xe9", "", "byte 0xe9 at offset 3"},
		{"a fault after a replacement character", "\ufffd\xff", "utf-8", "offset 3"},
		{"a surrogate in UTF-8", "\xed\xa0\x80", "", "offset 0"},
		{"half a UTF-16 unit", "\xff\xfea\x00b", "", "half a character"},
		{"a high surrogate at the end", "\xff\xfe\x3d\xd8", "", "unpaired surrogate"},
		{"a high surrogate before a letter", "\xff\xfe\x3d\xd8a\x00", "", "unpaired surrogate"},
		{"a low surrogate first", "\xfe\xff\xde\x9a\xd8\x3d", "", "unpaired surrogate"},
		{"UTF-32, whose mark starts like UTF-16's", "\xff\xfe\x00\x00a\x00\x00\x00", "", "UTF-32"},
		{"cut Shift JIS", "\x93", "shift_jis", "not valid shift_jis"},
		{"not ASCII", "caf\xe9", "us-ascii", "not valid us-ascii"},
		{"not ASCII, in mixed case", "café", "US-Ascii", "not valid"},
		{"not ASCII, by the C locale's name", "café", "ANSI_X3.4-1968", "not valid"},
		{"unknown charset", "a", "klingon", `"klingon" is unknown`},
	} {
		if got, err := charset.Decode([]byte(c.text), c.declared); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s: got %q, %v; want an error with %q", c.name, got, err, c.words)
		}
	}
}

func TestAnyTextSurvivesUTF16(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := "{" + rapid.String().Draw(t, "text")
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			var text []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + want)) {
				text = order.AppendUint16(text, unit)
			}
			if got, err := charset.Decode(text, ""); err != nil || string(got) != want {
				t.Fatalf("%v: got %q, %v", order, got, err)
			}
		}
	})
}
