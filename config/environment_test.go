package config

import (
	"strings"
	"testing"
)

func wantRefused(t *testing.T, environ []string, want string) {
	t.Helper()
	if _, err := load(ampleMemory, writeFile(t, ""), environ, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), fileSecret) {
		t.Errorf("%q: %v, want an error with %q and without the secret", environ, err, want)
	}
}

func TestVariablesOfAServiceNamedTidegateAreIgnored(t *testing.T) {
	for _, service := range []string{"TIDEGATE", "TIDEGATE_NATS", "TIDEGATE_CLUSTER"} {
		var environ []string
		for _, link := range []string{
			"_SERVICE_HOST=10.0.0.7", "_SERVICE_PORT=8080", "_SERVICE_PORT_HTTP=8080", "_PORT=tcp://10.0.0.7:8080", "_PORT_8080_TCP=tcp://10.0.0.7:8080",
			"_PORT_8080_TCP_PROTO=tcp", "_PORT_8080_TCP_PORT=8080", "_PORT_8080_TCP_ADDR=10.0.0.7", "_PORT_53_UDP=udp://[fd00::7]:53",
		} {
			environ = append(environ, service+link)
		}
		wantEqual(t, mustLoad(t, "", environ...), Default())
	}
	wantRefused(t, []string{"TIDEGATE_PORT=9000"}, "TIDEGATE_LISTEN")
	wantRefused(t, []string{"TIDEGATE_LISTN=:9000"}, "TIDEGATE_LISTEN")
	wantRefused(t, []string{"TIDEGATE_AUTH_SECRT_FILE=/x"}, "TIDEGATE_AUTH_SECRET_FILE")
}

const fileSecret = "whsec_0123456789abcdef0123456789abcdef"

func TestEverySecretCanComeFromAFile(t *testing.T) {
	for key := range new(Config).secrets() {
		section, name, _ := strings.Cut(key, ".")
		for _, content := range []string{fileSecret, fileSecret + "\n", "\ufeff" + fileSecret + "\r\n"} {
			path := writeFile(t, content)
			for _, c := range []Config{
				mustLoad(t, section+": {"+name+"_file: '"+path+"'}"),
				mustLoad(t, section+": {"+name+": overridden}", variableFor(key)+"_FILE="+path, variableFor(key)+"="),
			} {
				wantEqual(t, *c.secrets()[key], fileSecret)
			}
		}
	}
	urls := mustLoad(t, "auth: {secret: "+fileSecret+"}", "TIDEGATE_CLUSTER_NATS_URLS_FILE="+writeFile(t, "nats://u:p@a:1,nats://u:p@b:1\n")).Cluster.NATSURLs
	wantEqual(t, urls, []string{"nats://u:p@a:1", "nats://u:p@b:1"})

	const variable = "TIDEGATE_AUTH_SECRET"
	wantRefused(t, []string{variable + "_FILE=" + writeFile(t, "\n")}, "it is empty")
	wantRefused(t, []string{variable + "_FILE=" + fileSecret}, "auth.secret_file: no such file")
	wantRefused(t, []string{variable + "_FILE=" + writeFile(t, fileSecret), variable + "=" + fileSecret}, "both set")
	wantRefused(t, []string{variable + "_FILE=" + writeFile(t, "${TIDEGATE_SIGNING_SECRET_FROM_VAULT}")}, "placeholder")
}

func TestSecretInStrayQuotesIsRefusedByName(t *testing.T) {
	for key := range new(Config).secrets() {
		for _, quotes := range [][2]string{{`"`, `"`}, {`'`, `'`}, {`“`, `”`}, {`"`, "\"\r"}, {`\"`, `\"`}} {
			wantRefused(t, []string{variableFor(key) + "=" + quotes[0] + fileSecret + quotes[1]}, "quotes")
		}
	}
	mustLoad(t, "", `TIDEGATE_AUTH_SECRET="`+fileSecret+`x`)
}
