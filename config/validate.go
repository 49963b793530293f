package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Validate returns every reason why a server cannot run with c, one a line.
// It reads no file and opens no socket.
func (c Config) Validate() error {
	var f faults
	f.addRanges("", reflect.ValueOf(c))
	f.add("listen", checkListen(c.Listen))
	if c.DataDir == "" {
		f.add("data_dir", errors.New("it is empty; name a directory, such as ./data"))
	}
	f.add("delivery", checkQoS(c.Delivery))
	for i, entry := range c.AllowedOrigins {
		f.add(fmt.Sprintf("allowed_origins[%d]", i), checkOrigin(entry))
	}
	f.add("log_format", oneOf(c.LogFormat, "text", "json"))
	for i, text := range c.TrustedProxies {
		_, err := parseNetwork(text)
		f.add(fmt.Sprintf("trusted_proxies[%d]", i), err)
	}
	f.add("tls.key_file", checkKeyPair(c.TLS.CertFile, c.TLS.KeyFile, "tls.cert_file"))
	f.addAuth(c.Auth)

	for i, rule := range c.Subjects {
		f.addRule(fmt.Sprintf("subjects[%d].", i), rule, c.History.MaxAge, c.Budgets)
	}
	f.addBudgets(c.Budgets)

	f.addTemplates(c)
	f.addLimits(c.Limits)
	f.addMQTT(c)
	for i, entry := range c.Webhooks.AllowedURLs {
		f.add(fmt.Sprintf("webhooks.allowed_urls[%d]", i), checkAllowedURL(entry))
	}
	f.addBridges(c.Bridges)
	f.addCluster(c.Cluster, c.Auth)
	if c.Cluster.Enabled() {
		f.addStream(c.Cluster, c.Limits.BatchBytes)
	}
	f.addPlaceholders(c)
	return errors.Join(f...)
}

type faults []error

// add blames err, unless it is nil, on key.
func (f *faults) add(key string, err error) {
	if err != nil {
		*f = append(*f, fmt.Errorf("%s: %w", key, err))
	}
}

func oneOf(word string, choices ...string) error {
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%.40q is not known; use one of: %s", word, strings.Join(choices, ", "))
	}
	return nil
}

func checkListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, "/ *") {
		return fmt.Errorf("%.80q is not a host and a port; write it like 127.0.0.1:8080, or :8080 for every interface", address)
	}
	return nil
}

// checkKeyPair judges a key file, given the certificate's file and the setting that names that.
func checkKeyPair(certFile, keyFile, certSetting string) error {
	if (certFile == "") != (keyFile == "") {
		return fmt.Errorf("it goes together with %s; set both or neither", certSetting)
	}
	return nil
}

func checkQoS(q message.QoS) error {
	return q.UnmarshalText([]byte(q))
}

func checkPattern(p subject.Pattern) error {
	if p == "" {
		return errors.New("it is missing; give a pattern, such as /alerts/**")
	}
	parsed, err := subject.ParsePattern(string(p))
	if err == nil && parsed != p {
		return fmt.Errorf("%q lacks its leading slash; write %q", p, parsed)
	}
	return err
}

// plainName is a name that is safe in a stream, a subject and a label.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkURL does not repeat the address, which may hold a password.
func checkURL(address, example string, schemes ...string) error {
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return fmt.Errorf("it is not a URL of this kind; write it like %s", example)
	}
	return nil
}
