package entry

// An MQTTLink names one connection of an MQTT session. An entry that has one is refused unless that connection
// is still the session's own, which fences off the late entries of an older one.
type MQTTLink struct {
	Session    uint64 // the session's id
	Connection uint64 // the number that apply gave its CONNECT
}
