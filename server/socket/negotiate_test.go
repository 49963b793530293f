package socket

import "testing"

func TestDeflateIsAgreedWhereItCanWork(t *testing.T) {
	s := startSite(t, false)
	for offer, want := range map[string]string{
		"permessage-deflate":                         deflateAnswer,
		"permessage-deflate; client_max_window_bits": deflateAnswer,
		`permessage-deflate;client_max_window_bits="9" ; server_no_context_takeover;client_no_context_takeover`: deflateAnswer,
		"x-webkit-deflate-frame, permessage-deflate; server_max_window_bits=10, permessage-deflate":             deflateAnswer,
		"permessage-deflate; server_max_window_bits=15":                                                         deflateAnswer + "; server_max_window_bits=15",

		"":                       "",
		"x-webkit-deflate-frame": "",
		"permessage-deflate; server_max_window_bits=10":                      "",
		"permessage-deflate; server_max_window_bits":                         "",
		"permessage-deflate; client_max_window_bits=16":                      "",
		"permessage-deflate; client_max_window_bits=09":                      "",
		"permessage-deflate; client_no_context_takeover=1":                   "",
		"permessage-deflate; client_max_window_bits; client_max_window_bits": "",
		"permessage-deflate; unknown":                                        "",
	} {
		p := s.dialWith(extensionsHeader+": "+offer+"\r\n", text(pingRequest)...)
		if p.expect("pong"); p.extensions != want {
			t.Errorf("%q was answered with %q, want %q", offer, p.extensions, want)
		}
	}
}

func TestEarlySafari15GetsNoDeflate(t *testing.T) {
	const mac, webKit = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7)", " AppleWebKit/605.1.15 (KHTML, like Gecko) "
	s := startSite(t, false)
	for agent, want := range map[string]string{
		mac + webKit + "Version/15.0 Safari/605.1.15": "",
		mac + webKit + "Version/15.3 Safari/605.1.15": "",
		mac + webKit + "Version/15.4 Safari/605.1.15": deflateAnswer,
		mac + webKit + "Chrome/115.0.0.0 Safari/537":  deflateAnswer,

		"Mozilla/5.0 (iPhone; CPU iPhone OS 15_3_1 like Mac OS X)" + webKit + "CriOS/98.0 Mobile/15E148 Safari/604.1": "",
		"Mozilla/5.0 (iPad; CPU OS 15_1 like Mac OS X)" + webKit + "Mobile/15E148":                                    "",
		"Mozilla/5.0 (iPad; CPU OS 15_7 like Mac OS X)" + webKit + "Mobile/15E148":                                    deflateAnswer,
	} {
		if got := s.dialWith(deflateOffer + "User-Agent: " + agent + "\r\n").extensions; got != want {
			t.Errorf("%q was answered with %q, want %q", agent, got, want)
		}
	}
}
