package subject

import "strings"

const watchersRoot = "/$watchers"

// AllWatchers selects every subject that [Pattern.Watchers] gives.
const AllWatchers Pattern = watchersRoot + "/**"

// The segments that stand for the wildcards in the name of a subject.
const (
	anyOneName  = "$any"
	anyRestName = "$all"
)

// Watchers returns the subject that shows how many subscriptions have the pattern p: /rooms/* gives
// /$watchers/rooms/$any. A segment that looks like such a stand-in gets one more $. If the name would be
// too long or too deep, it is that of the narrowest wider pattern that fits.
func (p Pattern) Watchers() Subject {
	const wider = "/" + anyRestName
	name := []byte(watchersRoot)
	fits := len(name) // the most of it after which there is room for the wider ending
	for rest, depth := string(p), 2; rest != ""; depth++ {
		var segment string
		segment, rest = cut(rest)
		name = append(append(name, '/'), standIn(segment)...)
		if len(name) > MaxBytes || depth > MaxSegments {
			return Subject(name[:fits]) + wider
		}
		if len(name)+len(wider) <= MaxBytes && depth < MaxSegments {
			fits = len(name)
		}
	}
	return Subject(name)
}

func standIn(segment string) string {
	switch bare := "$" + strings.TrimLeft(segment, "$"); {
	case segment == anyOne:
		return anyOneName
	case segment == anyRest:
		return anyRestName
	case segment[0] == '$' && (bare == anyOneName || bare == anyRestName):
		return "$" + segment
	default:
		return segment
	}
}

// ShowsWatchers reports whether s is a subject that [Pattern.Watchers] could return.
func (s Subject) ShowsWatchers() bool {
	return strings.HasPrefix(string(s), watchersRoot+"/")
}
