// Package placeholder recognises a secret that a template or a shell should have filled in or unquoted, and did not.
package placeholder

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// ErrUnexpanded does not quote the value, since a part of it may be a real secret.
var ErrUnexpanded = errors.New("it holds an unexpanded placeholder, such as ${NAME}, which anyone who reads the deployment's files knows; " +
	"have your tooling fill in the secret itself, since Tidegate expands nothing")

// ErrQuoted is for the quotes that an env file or a template has left around a secret.
var ErrQuoted = errors.New("it starts and ends with quotes, which would count as part of it; remove the quotes, since env files and container settings often keep them")

var quoted = regexp.MustCompile(`^(?:\\?"+[^"']*"+|'+[^"']*'+|[“”„‘’][^"']*[“”‘’])$`)

// A random secret may hold any mark, so marks alone prove nothing. What tells a placeholder
// is a name made of words, or that the text around it is plain.
const (
	upperName = `_*(?:[A-Z]+\d{0,3}|[A-Z][A-Z\d]*(?:_+[A-Z\d]+)+)_?`
	lowerName = `_*(?:[a-z]+\d{0,3}|[a-z][a-z\d]*(?:_+[a-z\d]+)+)_?`
	camelName = `[A-Z]?[a-z]{2,}(?:_?[A-Z][a-z]{2,})*\d{0,3}`
	name      = `(?:` + upperName + `|` + lowerName + `|` + camelName + `)`
	phrase    = name + `(?:[-.:/# ]+(?:` + name + `|\d+))*`
	telling   = `[A-Z\d_]*(?:SECRET|PASSW|TOKEN|VAULT)[A-Z\d_]*|[A-Z]{3,}(?:_[A-Z\d]{2,})*_[A-Z]{3,}[A-Z\d_]*`
	code      = `(?:[\w./-]*|[\w./-]+(?::|\[).*?|.*? .*?)` // a name, one with a default or an index, or a command
	separator = `[-_.,:/+=\s"'\\]`
)

// expression matches the forms of shells, Compose, Kubernetes, Helm, Jinja, ERB, Ruby, Puppet, Azure and Concourse.
func expression(inside string) string {
	return strings.ReplaceAll(`\$*\$\{\{?X\}\}?|\$*\$\(X\)|\$\[X\]|\{\{\{?X\}\}\}?|\{%X%\}|<%=?X%>|[#%@]\{X\}|\(\(X\)\)|\[\[X\]\]`, "X", "(?:"+inside+")")
}

// variable matches the forms with lighter marks, which random text often has too.
func variable(bare, enclosed string) string {
	return `\$+(?:(?i:env):)?(?:` + bare + `)\b|` +
		strings.ReplaceAll(`%%?X%%?|%\(X\)s|<<?X>>?|@@?X@@?|__X__|\{X\}|\[X\]|!X!|#X#|\x60X\x60`, "X", "(?:"+enclosed+")")
}

var (
	// Wherever they stand.
	unmistakable = regexp.MustCompile(expression(telling+`|[A-Z_]{4,}|[\w.-]*(?i:secret|passw|token)[\w.-]*| [\w.]+ `) + `|` + variable(telling, telling) +
		`|REPLACE_?ME|CHANGE_?ME|^(?:/(?:var/)?run/secrets/|vault:|ref\+\w+://|(?:op|sm|secret|file|env)://|arn:aws[\w-]*:|projects/[^/]+/secrets/|@Microsoft\.KeyVault\(|ENC\[\w+,|\$ANSIBLE_VAULT;)`)

	// Each counts only if what is left without it has the given look.
	forms = []struct{ placeholder, rest *regexp.Regexp }{
		{regexp.MustCompile(expression(code)), regexp.MustCompile(`^(?:[\pL\d#]|` + separator + `)*$`)},
		{
			regexp.MustCompile(`(?:^|` + separator + `)(?:` + variable(name, phrase) + `)+(?:$|` + separator + `)`),
			regexp.MustCompile(`^(?:(?:[a-z\d]*|[A-Z\d]*|` + camelName + `)(?:$|` + separator + `))*$`),
		},
		{regexp.MustCompile(variable(upperName, upperName)), regexp.MustCompile(`^(?:[a-z\d]|` + separator + `){16,}$`)},
	}
)

// Check returns [ErrUnexpanded] if secret is a placeholder, or has one in it, and [ErrQuoted] if it is in quotes.
func Check(secret string) error {
	secret = strings.TrimFunc(secret, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	if unmistakable.MatchString(secret) {
		return ErrUnexpanded
	}
	for _, form := range forms {
		if rest := form.placeholder.ReplaceAllString(secret, " "); rest != secret && form.rest.MatchString(rest) {
			return ErrUnexpanded
		}
	}
	if quoted.MatchString(secret) {
		return ErrQuoted
	}
	return nil
}

var (
	userInfo        = regexp.MustCompile(`^(?:\w+://)?([^/?]*)@`)
	secretParameter = regexp.MustCompile(`(?i)key|token|secret|pass|sig|auth|code`)
)

// CheckURL is [Check] for the parts of a URL that may be secrets: the user, which NATS takes
// for a token, the password, and parameters that are named like secrets. The URL need not be well formed.
func CheckURL(address string) error {
	var secrets []string
	if found := userInfo.FindStringSubmatch(address); found != nil {
		user, password, _ := strings.Cut(found[1], ":")
		secrets = append(secrets, user, password)
	}
	_, query, _ := strings.Cut(address, "?")
	for pair := range strings.SplitSeq(query, "&") {
		parameter, value, _ := strings.Cut(pair, "=")
		if secretParameter.MatchString(parameter) {
			secrets = append(secrets, value)
		}
	}
	for _, secret := range secrets {
		if decoded, err := url.PathUnescape(secret); err == nil {
			secret = decoded
		}
		if err := Check(secret); err != nil {
			return err
		}
	}
	return nil
}
