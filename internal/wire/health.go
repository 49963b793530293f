package wire

// A Severity says how bad a finding is, or the worst of them.
type Severity string

// The severities.
const (
	Healthy Severity = "ok"      // there is no finding
	Warning Severity = "warning" // something needs an operator
	Failing Severity = "failing" // clients that do nothing wrong are refused
)

// Health answers the admin route of that name.
type Health struct {
	Status   Severity  `json:"status"`
	Node     string    `json:"node"` // the address of the one that answers
	Time     int64     `json:"time"`
	Findings []Finding `json:"findings"`         // the worst first
	Omitted  int       `json:"omitted,omitzero"` // how many more there are
	Nodes    []Vitals  `json:"nodes"`
}

// A Finding is one thing that is wrong.
type Finding struct {
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	Nodes    []string `json:"nodes"`          // by address; none if it is about the whole cluster
	Name     string   `json:"name,omitzero"`  // of its consumer, bridge or setting
	Count    int      `json:"count,omitzero"` // of the consumers, if it stands for many
	Since    int64    `json:"since"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail,omitzero"` // such as the last error
	Action   string   `json:"action"`
	Link     string   `json:"link"` // relative to the console's address
}

// Vitals are the figures by which a node is judged. One that has not answered has only an address and a state.
type Vitals struct {
	Address            string    `json:"address"`
	State              NodeState `json:"state"`
	Disk               *Disk     `json:"disk,omitzero"`
	Limits             []Stock   `json:"limits,omitempty"`
	CertificateExpires int64     `json:"certificate_expires,omitzero"`
}

// A Disk is the volume of a node's data directory.
type Disk struct {
	FreeBytes    int64 `json:"free_bytes"`
	TotalBytes   int64 `json:"total_bytes"`
	ReserveBytes int64 `json:"reserve_bytes"` // limits.free_disk_bytes
}

// A Stock is how much is used of something that a setting limits for all callers together.
type Stock struct {
	Setting string `json:"setting"`
	Used    int64  `json:"used"`
	Limit   int64  `json:"limit"`
}
