package socket

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const extensionsHeader = "Sec-WebSocket-Extensions"

// deflateAnswer makes each message stand alone. So clients can share the bytes, and a connection keeps nothing between two messages.
const deflateAnswer = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"

// Safari 15.0 to 15.3, and with it every browser on those versions of iOS, accepts client_no_context_takeover and then fails.
var brokenDeflate = regexp.MustCompile(`(Version/15\.|(iPhone|CPU) OS 15_)[0-3]\D.*(Safari|Mobile)/`)

// negotiateDeflate returns the answer to the first offer of permessage-deflate that can be accepted, or "" if none can.
func negotiateDeflate(request http.Header) string {
	if brokenDeflate.MatchString(request.Get("User-Agent")) {
		return ""
	}
	for _, offers := range request.Values(extensionsHeader) {
		for offer := range strings.SplitSeq(offers, ",") {
			if answer := answerOffer(offer); answer != "" {
				return answer
			}
		}
	}
	return ""
}

// answerOffer follows RFC 7692, section 7.1. It declines a smaller window for the server, as others could not share those bytes.
func answerOffer(offer string) string {
	parts := strings.Split(offer, ";")
	if strings.TrimSpace(parts[0]) != "permessage-deflate" {
		return ""
	}
	var seen []string
	for _, parameter := range parts[1:] {
		name, value, hasValue := strings.Cut(parameter, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, " \t\"")
		acceptable := false
		switch name {
		case "server_no_context_takeover", "client_no_context_takeover":
			acceptable = !hasValue
		case "client_max_window_bits":
			acceptable = !hasValue || isWindowBits(value)
		case "server_max_window_bits":
			acceptable = value == "15"
		}
		if !acceptable || slices.Contains(seen, name) {
			return ""
		}
		seen = append(seen, name)
	}
	if slices.Contains(seen, "server_max_window_bits") {
		return deflateAnswer + "; server_max_window_bits=15"
	}
	return deflateAnswer
}

func isWindowBits(text string) bool {
	bits, _ := strconv.Atoi(text)
	return bits >= 8 && bits <= 15 && text == strconv.Itoa(bits)
}
