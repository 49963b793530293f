package query

// These keep the work for one document within a constant of its size.
const (
	maxFilterBytes = 256 << 10
	maxDepth       = 32     // of objects and arrays in a filter's text
	maxConditions  = 256    // a list of $in or $nin is one
	maxValues      = 10_000 // in all of those lists
	maxSearches    = 16     // uses of $contains, each of which reads a whole string
	maxSearchBytes = 1024
	maxPaths       = 32 // distinct ones in a filter

	maxPathBytes = 1024
	maxSteps     = 16
	maxIndexes   = 4 // steps that are numbers; each is tried both as an index and as a name

	maxTerms     = 8    // of an order
	maxTermBytes = 1024 // that count of each value in an order
)
