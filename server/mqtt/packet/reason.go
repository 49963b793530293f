package packet

import "slices"

// A Reason is a reason code of MQTT 5.
type Reason uint8

// The reason codes, by the standard's names.
const (
	Success                             Reason = 0x00
	NormalDisconnection                 Reason = 0x00
	GrantedQoS0                         Reason = 0x00
	GrantedQoS1                         Reason = 0x01
	GrantedQoS2                         Reason = 0x02
	DisconnectWithWill                  Reason = 0x04
	NoMatchingSubscribers               Reason = 0x10
	NoSubscriptionExisted               Reason = 0x11
	ContinueAuthentication              Reason = 0x18
	Reauthenticate                      Reason = 0x19
	UnspecifiedError                    Reason = 0x80
	MalformedPacket                     Reason = 0x81
	ProtocolError                       Reason = 0x82
	ImplementationSpecificError         Reason = 0x83
	UnsupportedProtocolVersion          Reason = 0x84
	ClientIdentifierNotValid            Reason = 0x85
	BadUserNameOrPassword               Reason = 0x86
	NotAuthorized                       Reason = 0x87
	ServerUnavailable                   Reason = 0x88
	ServerBusy                          Reason = 0x89
	Banned                              Reason = 0x8a
	ServerShuttingDown                  Reason = 0x8b
	BadAuthenticationMethod             Reason = 0x8c
	KeepAliveTimeout                    Reason = 0x8d
	SessionTakenOver                    Reason = 0x8e
	TopicFilterInvalid                  Reason = 0x8f
	TopicNameInvalid                    Reason = 0x90
	PacketIdentifierInUse               Reason = 0x91
	PacketIdentifierNotFound            Reason = 0x92
	ReceiveMaximumExceeded              Reason = 0x93
	TopicAliasInvalid                   Reason = 0x94
	PacketTooLarge                      Reason = 0x95
	MessageRateTooHigh                  Reason = 0x96
	QuotaExceeded                       Reason = 0x97
	AdministrativeAction                Reason = 0x98
	PayloadFormatInvalid                Reason = 0x99
	RetainNotSupported                  Reason = 0x9a
	QoSNotSupported                     Reason = 0x9b
	UseAnotherServer                    Reason = 0x9c
	ServerMoved                         Reason = 0x9d
	SharedSubscriptionsNotSupported     Reason = 0x9e
	ConnectionRateExceeded              Reason = 0x9f
	MaximumConnectTime                  Reason = 0xa0
	SubscriptionIdentifiersNotSupported Reason = 0xa1
	WildcardSubscriptionsNotSupported   Reason = 0xa2
)

// Failed reports whether r is a refusal.
func (r Reason) Failed() bool { return r >= UnspecifiedError }

// ValidIn reports whether a packet of type t may carry r. Clients may hang up at any other code.
func (r Reason) ValidIn(t Type) bool { return slices.Contains(reasonsIn[t&0x0f], r) }

var (
	publishReasons = []Reason{
		Success, NoMatchingSubscribers, UnspecifiedError, ImplementationSpecificError, NotAuthorized,
		TopicNameInvalid, PacketIdentifierInUse, QuotaExceeded, PayloadFormatInvalid,
	}
	releaseReasons = []Reason{Success, PacketIdentifierNotFound}
)

var reasonsIn = [16][]Reason{
	CONNACK: {
		Success, UnspecifiedError, MalformedPacket, ProtocolError, ImplementationSpecificError,
		UnsupportedProtocolVersion, ClientIdentifierNotValid, BadUserNameOrPassword, NotAuthorized,
		ServerUnavailable, ServerBusy, Banned, BadAuthenticationMethod, TopicNameInvalid, PacketTooLarge,
		QuotaExceeded, PayloadFormatInvalid, RetainNotSupported, QoSNotSupported, UseAnotherServer,
		ServerMoved, ConnectionRateExceeded,
	},
	PUBACK:  publishReasons,
	PUBREC:  publishReasons,
	PUBREL:  releaseReasons,
	PUBCOMP: releaseReasons,
	SUBACK: {
		GrantedQoS0, GrantedQoS1, GrantedQoS2, UnspecifiedError, ImplementationSpecificError, NotAuthorized,
		TopicFilterInvalid, PacketIdentifierInUse, QuotaExceeded, SharedSubscriptionsNotSupported,
		SubscriptionIdentifiersNotSupported, WildcardSubscriptionsNotSupported,
	},
	UNSUBACK: {
		Success, NoSubscriptionExisted, UnspecifiedError, ImplementationSpecificError, NotAuthorized,
		TopicFilterInvalid, PacketIdentifierInUse,
	},
	DISCONNECT: {
		NormalDisconnection, DisconnectWithWill, UnspecifiedError, MalformedPacket, ProtocolError,
		ImplementationSpecificError, NotAuthorized, ServerBusy, ServerShuttingDown, BadAuthenticationMethod,
		KeepAliveTimeout, SessionTakenOver, TopicFilterInvalid, TopicNameInvalid, ReceiveMaximumExceeded,
		TopicAliasInvalid, PacketTooLarge, MessageRateTooHigh, QuotaExceeded, AdministrativeAction,
		PayloadFormatInvalid, RetainNotSupported, QoSNotSupported, UseAnotherServer, ServerMoved,
		SharedSubscriptionsNotSupported, ConnectionRateExceeded, MaximumConnectTime,
		SubscriptionIdentifiersNotSupported, WildcardSubscriptionsNotSupported,
	},
	AUTH: {Success, ContinueAuthentication, Reauthenticate},
}

// An Error is why a packet is refused.
type Error struct {
	Reason Reason
	Text   string
	// Version is set if a CONNECT is to be answered, and is the version to write that CONNACK in.
	// It is 0 where the standard wants the connection closed without one.
	Version Version
}

func (e *Error) Error() string { return e.Text }
