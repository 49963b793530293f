package dispatch

import "github.com/tidegate/tidegate/internal/fifo"

// What the standard messages of share groups may take of a node's memory while they wait.
const (
	standardBytes = 16 << 20
	standardCost  = 256 // of one, beside its size
)

// A standardList is those that wait for one connection.
type standardList struct {
	waiting []Sending
	taken   uint64 // how many have ever left it
}

func (l *standardList) take() Sending {
	l.taken++
	return fifo.Pop(&l.waiting)
}

func (l *standardList) clear() {
	l.waiting, l.taken = nil, l.taken+uint64(len(l.waiting))
}

// A standardLog is the order in which they came, for all connections. Like the hub's tail,
// it lets the oldest go, so a member that is stuck costs no more than its own messages.
type standardLog struct {
	places []standardPlace
	bytes  int
}

type standardPlace struct {
	list   *standardList
	number uint64 // of the message in that list
	bytes  int
}

func (g *standardLog) add(list *standardList, s Sending) {
	place := standardPlace{list, list.taken + uint64(len(list.waiting)), standardCost + s.Message.Size()}
	for len(g.places) > 0 {
		oldest := g.places[0]
		waits := oldest.number == oldest.list.taken
		if waits && g.bytes+place.bytes <= standardBytes {
			break
		}
		if waits {
			oldest.list.take()
		}
		g.bytes -= fifo.Pop(&g.places).bytes
	}
	list.waiting = append(list.waiting, s)
	g.places, g.bytes = append(g.places, place), g.bytes+place.bytes
}
