package message

// An Owner is a connection, as its ephemeral values know it.
type Owner struct {
	Node       uint64 // the lease of its node
	Connection uint64 // among those under that lease
	Since      int64  // when it was opened
	MaxValues  int    // that it may own at a time
}
