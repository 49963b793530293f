package protocol

// A Sink is where the server itself delivers a consumer's messages. With no field set, workers do.
type Sink struct {
	Webhook Webhook `json:"webhook,omitzero"`
}

// A Webhook is an endpoint that gets each message by HTTP POST.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret,omitzero"`
}

// HasSink reports whether any field is set.
func (s Sink) HasSink() bool {
	return s != Sink{}
}

var sinkFields = setters[Settings]{
	"webhook": func(s *Settings, f field) error {
		const example = `{"url":"https://billing.example.com/hook"}`
		err := webhookFields.applyObject(&s.Webhook, f.value, example)
		if err == nil && s.Webhook.URL == "" {
			return Errorf(BadRequest, `the webhook has no "url"; write it like %s`, example)
		}
		return err
	},
}

var webhookFields = setters[Webhook]{
	"url":    func(w *Webhook, f field) error { return f.text(&w.URL) },
	"secret": func(w *Webhook, f field) error { return f.text(&w.Secret) },
}
