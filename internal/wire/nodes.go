package wire

// A NodeState is how a node is doing, as far as the one asked can tell.
type NodeState string

// The states of a node.
const (
	NodeReady       NodeState = "ready"
	NodeJoining     NodeState = "joining"     // it runs, and serves no clients
	NodeDiverged    NodeState = "diverged"    // its store differs from the others', so it serves no clients
	NodeUnreachable NodeState = "unreachable" // it has not been heard from; its figures are its last
)

// A Node is one server of a cluster.
type Node struct {
	Node         string    `json:"node"` // new with each start
	Address      string    `json:"address"`
	State        NodeState `json:"state"`
	Connections  int       `json:"connections"`
	Seq          uint64    `json:"seq"`
	Lag          uint64    `json:"lag"` // stream messages that it has yet to apply
	Self         bool      `json:"self"`
	Votes        bool      `json:"votes,omitzero"`          // it is one of cluster.peers
	Level        uint64    `json:"level"`                   // the highest feature level that it can follow
	Differs      []string  `json:"differs,omitempty"`       // its settings that are not the cluster's
	ClockAheadMS int64     `json:"clock_ahead_ms,omitzero"` // of the cluster's time, if its machine's clock is wrong
}

// Nodes answers the admin route of that name.
type Nodes struct {
	Cluster string `json:"cluster,omitzero"` // its name; absent on a single node
	Level   uint64 `json:"level"`            // the feature level in force
	Stream  Stream `json:"stream,omitzero"`  // absent unless its leader has answered lately
	Nodes   []Node `json:"nodes"`
}

// ParseRemovalQuery reads the query of the route that removes a member, and returns whether that is forced.
func ParseRemovalQuery(query string) (force bool, err error) {
	options := setters[bool]{"force": func(force *bool, f field) (err error) {
		*force, err = f.boolean()
		return err
	}}
	err = options.applyQuery(&force, query)
	return force, err
}

// Stream is the state of the replicas of a cluster's stream.
type Stream struct {
	Replicas int      `json:"replicas"`
	Leader   string   `json:"leader,omitzero"`
	Behind   []string `json:"behind,omitempty"` // the replicas that are down, or catching up
}
