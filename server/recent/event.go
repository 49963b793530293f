package recent

import (
	"container/list"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// The longest texts of an event, beside its subjects.
const (
	maxReasonBytes = 600
	maxNameBytes   = 256
)

// An event shares no memory with the request that it is about.
type event struct {
	wire.Event
	user     string
	likeness uint64            // the same for events that count as one
	names    []subject.Pattern // cover all the subjects that it may give away
	element  *list.Element
}

func newEvent(kind string, c Client, a Attempt, cause error) *event {
	failure := fault.Public(fault.WithoutIndex(cause))
	reason := withoutTokens(failure.Message)
	if failure.Code == fault.BadRequest {
		reason = withoutInput(reason)
	}
	e := &event{user: c.Caller.User, names: quotedNames(reason), Event: wire.Event{
		Kind: kind, Action: a.Action, SubjectsCut: len(a.Subjects) > maxSubjects, Consumer: clip(a.Consumer, maxNameBytes), Route: withoutTokens(a.Route),
		Code: failure.Code, Reason: clip(reason, maxReasonBytes),
		Transport: c.Transport, Connection: c.Connection, ClientID: clip(c.ClientID, maxNameBytes), TokenID: clip(c.Caller.TokenID, maxNameBytes), Address: c.Address,
	}}
	for _, text := range a.Subjects[:min(len(a.Subjects), maxSubjects)] {
		if !strings.HasPrefix(text, "/") {
			text = "/" + text
		}
		text = clip(text, subject.MaxBytes)
		e.Subjects, e.names = append(e.Subjects, text), append(e.names, covering(text))
	}
	e.likeness = e.hash()
	return e
}

var seed = maphash.MakeSeed()

// hash leaves out the connection and the token, which a client that retries may change each time,
// and the digits of the reason, which may be a time or a wait.
func (e *event) hash() uint64 {
	var subjects [maxSubjects]string
	copy(subjects[:], e.Subjects)
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, subjects)
	maphash.WriteComparable(&h, [...]string{e.Action, e.Consumer, e.Route, string(e.Code), e.Transport})
	maphash.WriteComparable(&h, e.Address.As16())
	for _, c := range []byte(e.Reason) {
		if c < '0' || c > '9' {
			_ = h.WriteByte(c) // never fails
		}
	}
	return h.Sum64()
}

// size estimates the memory of e.
func (e *event) size() int {
	const fixed, perText = 608, 24 // the first includes its places in a history
	bytes := fixed + len(e.user) + len(e.Consumer) + len(e.Route) + len(e.Reason) + len(e.ClientID) + len(e.TokenID)
	for _, text := range e.Subjects {
		bytes += perText + len(text)
	}
	for _, name := range e.names {
		bytes += perText + len(name)
	}
	return bytes
}

// clip returns a copy of text that is UTF-8, has no token, and is no longer than about limit bytes.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.Clone(withoutTokens(strings.ToValidUTF8(text, "\uFFFD")))
}

// token matches a JWT by its header and its claims, which are JSON objects in base64. It also matches the
// usual start of one, since a text may have been cut.
var token = regexp.MustCompile(`(?:e[wy][\w-]{14,}\.e[wy]|\beyJ[\w-]{14})[\w-]*(?:\.[\w-]*){0,4}…?`)

// withoutTokens blanks a token that a client has sent in place of something else.
func withoutTokens(text string) string {
	if !strings.Contains(text, "eyJ") && !strings.Contains(text, ".e") { // spares a flood of refusals the search
		return text
	}
	return token.ReplaceAllLiteralString(text, "[token]")
}

var (
	quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\[^']{1,9}|\\')'|` + "`[^`]*`")
	fieldName = regexp.MustCompile(`^"[a-z_]{1,24}"$`)
)

// withoutInput blanks what a reason quotes of a malformed request, which may be data or a token. It keeps the names of fields.
func withoutInput(reason string) string {
	return quotation.ReplaceAllStringFunc(reason, func(quoted string) string {
		if fieldName.MatchString(quoted) {
			return quoted
		}
		return `"…"`
	})
}

// quotedNames returns patterns that cover the subjects which a reason quotes.
func quotedNames(reason string) (names []subject.Pattern) {
	const shortenedAt = 40 // a reason may quote only so many characters, or 80, or all
	for {
		start := strings.IndexByte(reason, '"')
		if start < 0 {
			return names
		}
		quoted, err := strconv.QuotedPrefix(reason[start:])
		if err != nil {
			reason = reason[start+1:]
			continue
		}
		reason = reason[start+len(quoted):]
		text, _ := strconv.Unquote(quoted) // it has just been checked
		length := utf8.RuneCountInString(text)
		switch {
		case !strings.Contains(text, "/"):
		case length == shortenedAt || length == 2*shortenedAt:
			names = append(names, covering(text[:strings.LastIndexByte(text, '/')]+"/**"))
		default:
			names = append(names, covering(text))
		}
	}
}

// covering returns text as a pattern or, if it is not valid, one for all that begins with its valid segments.
func covering(text string) subject.Pattern {
	p, err := subject.ParsePattern(text)
	for prefix := text[:min(len(text), subject.MaxBytes)]; err != nil; {
		prefix = prefix[:max(strings.LastIndexByte(prefix, '/'), 0)]
		p, err = subject.ParsePattern(prefix + "/**")
	}
	return p
}
