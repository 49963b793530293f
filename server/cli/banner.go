package cli

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/cli/local"
)

// A banner tells whoever started a server where it is and what to try next.
// Every indented line is a command that works as printed.
type banner struct {
	cfg        config.Config
	configFile string
	bound      string
	url        *url.URL
	program    string
	demo       bool

	mqtt, mqttTLS net.Addr // nil for a port that is not open
}

func (b banner) String() string {
	where := b.url.String()
	if b.bound != b.url.Host {
		where += " and every other address of this machine"
	}
	text := fmt.Sprintf("Tidegate is listening on %s, with its data in %s\n%s\n", where, shellQuote(b.cfg.DataDir), b.mqttLine())
	anyone := b.cfg.Auth.Anonymous
	switch {
	case b.demo:
		return text + b.demoCommands()
	case len(anyone.Subscribe)+len(anyone.Publish) > 0:
		text += "Callers without a token get only what auth.anonymous grants."
	default:
		text += "It is closed to callers without a token."
	}
	return text + b.tokenCommand()
}

func (b banner) mqttLine() string {
	var ports []string
	if b.mqtt != nil {
		ports = append(ports, "mqtt://"+b.mqtt.String())
	}
	if b.mqttTLS != nil {
		ports = append(ports, "mqtts://"+b.mqttTLS.String())
	}
	if len(ports) == 0 {
		return ""
	}
	return fmt.Sprintf("MQTT is on %s and ws%s/mqtt\n", strings.Join(ports, ", "), strings.TrimPrefix(b.url.String(), "http"))
}

func (b banner) demoCommands() string {
	var at string
	usual := config.Default()
	if *b.url != *local.URL(usual.Listen, false) || b.cfg.DataDir != usual.DataDir || b.configFile != "" {
		at = " --url " + shellQuote(b.url.String())
	}
	return fmt.Sprintf(`A made-up fleet is publishing under /demo/**, which anyone may use without a token.
Open that address in a browser to watch it, or try these in another terminal, in this directory:

  %[1]s sub '/demo/**'%[2]s
  %[1]s sub '/demo/fleet/*/event' --last 10%[2]s
  %[1]s pub /demo/hello '{"text":"hi"}'%[2]s
  %[1]s history '/demo/**' --last 10%[2]s

  curl -d '{"text":"hi"}' %[3]s
  curl %[4]s
  curl -N %[5]s

`, b.program, at, b.route("publish/demo/hello"), b.route("snapshot/demo/hello"), b.route("sse/demo/fleet/*/event"))
}

func (b banner) route(path string) string {
	return shellQuote(b.url.String() + "/v1/" + path)
}

func (b banner) tokenCommand() string {
	if b.cfg.Auth.Secret == "" && b.cfg.Auth.HasKey() {
		return " Tokens must come from the issuer behind auth.public_key_file or auth.jwks_url.\n\n"
	}
	var from string
	if b.configFile != "" {
		from += " --config " + shellQuote(b.configFile)
	}
	if b.cfg.DataDir != config.Default().DataDir {
		from += " --data-dir " + shellQuote(b.cfg.DataDir)
	}
	return fmt.Sprintf(" To make one, in this directory:\n\n  %s token --user alice --subscribe '/stocks/**' --publish /orders/alice%s\n\n", b.program, from)
}

// goRunPath matches where go run keeps a program: in a temporary directory, or in its cache.
var goRunPath = regexp.MustCompile(`/go-build\d+/b\d+/exe/[^/]+$|/[0-9a-f]{64}-d/[^/]+$`)

// programName returns what to type in the working directory to run this program.
func programName() string {
	path, err := os.Executable()
	if err != nil {
		return shellQuote(os.Args[0])
	}
	source, _ := os.ReadFile("main.go")
	if goRunPath.MatchString(filepath.ToSlash(path)) && strings.Contains(string(source), "/server/cli\"") {
		return "go run ."
	}
	for _, name := range []string{"tidegate", "." + string(filepath.Separator) + filepath.Base(path)} {
		if found, err := exec.LookPath(name); err == nil && sameFile(found, path) {
			return shellQuote(name)
		}
	}
	return shellQuote(path)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// shellQuote makes word one argument for a POSIX shell.
func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
