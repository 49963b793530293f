package bridge

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/subject"
)

// Path joins the parts of a broker's name into a subject, one segment each. Whatever a segment
// cannot hold is percent-encoded, as is % itself, and an empty part becomes a lone %.
func Path(parts ...string) string {
	path := make([]byte, 0, 64)
	for i, part := range parts {
		path = append(path, '/')
		if part == "" {
			path = append(path, '%')
		}
		dots := part == "." || part == ".."
		for at := 0; at < len(part); {
			r, size := utf8.DecodeRuneInString(part[at:])
			reserved := r == '$' && i == 0 && at == 0
			if dots || reserved || r == '%' || r == '/' || r == '*' || unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
				for _, b := range []byte(part[at : at+size]) {
					path = fmt.Appendf(path, "%%%02X", b)
				}
			} else {
				path = append(path, part[at:at+size]...)
			}
			at += size
		}
	}
	return string(path)
}

// Parts undoes [Path], and the bridge's prefix if name has it. A segment that is not
// well encoded, such as 100%, stays as it is.
func Parts(b config.Bridge, name subject.Subject) []string {
	path, prefixed := strings.CutPrefix(string(name), b.Prefix+"/")
	if !prefixed {
		path = path[len("/"):]
	}
	parts := strings.Split(path, "/")
	for i, segment := range parts {
		if segment == "%" {
			parts[i] = ""
		} else if part, err := url.PathUnescape(segment); err == nil {
			parts[i] = part
		}
	}
	return parts
}
