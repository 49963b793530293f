package wire

// Reloaded says what a node has made of its settings on reading them again. It names them by their keys.
type Reloaded struct {
	Node         string   `json:"node"`
	Changed      []string `json:"changed"`
	NeedsRestart []string `json:"needs_restart"` // these differ too, and keep their running values
}
