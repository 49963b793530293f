package presence

import "github.com/tidegate/tidegate/gateway/state"

// users are those who are connected to this node.
type users struct {
	connections map[string]int
	changed     map[string]struct{}
}

func newUsers() users {
	return users{connections: map[string]int{}, changed: map[string]struct{}{}}
}

// Present is told each change in the number of a user's connections to this node.
func (r *Reporter) Present(user string, connections int) {
	if !r.options.Users {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users.connections[user] = connections
	if connections == 0 {
		delete(r.users.connections, user)
	}
	r.users.resend(user)
}

func (u *users) resend(user string) {
	u.changed[user] = struct{}{}
}

func (u *users) take() map[string]int {
	changes := map[string]int{}
	for user := range u.changed {
		if len(changes) == state.MaxPresenceChanges {
			break
		}
		changes[user] = u.connections[user]
		delete(u.changed, user)
	}
	return changes
}
