// Package fault is the failures that a client is told about, each with a code and a remedy.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// A Code names a kind of failure for programs.
type Code string

// The error codes.
const (
	BadRequest          Code = "bad_request"
	BadSubject          Code = "bad_subject"
	Unauthorized        Code = "unauthorized"
	TokenExpired        Code = "token_expired"
	Forbidden           Code = "forbidden"
	NotFound            Code = "not_found"
	MethodNotAllowed    Code = "method_not_allowed"
	TooLarge            Code = "too_large"
	Expired             Code = "expired"
	Conflict            Code = "conflict"
	Replaced            Code = "replaced" // a newer worker has taken over an exclusive consumer
	IdempotencyConflict Code = "idempotency_conflict"
	ReportGone          Code = "report_gone"
	RateLimited         Code = "rate_limited"
	Overloaded          Code = "overloaded" // unlike after unavailable, nothing has taken effect
	StorageFull         Code = "storage_full"
	Unavailable         Code = "unavailable" // the outcome is unknown: retry with the same key
)

// The reasons for a resync. Over HTTP they are the codes of a 410.
const (
	HistoryTrimmed Code = "history_trimmed"
	UnknownCursor  Code = "unknown_cursor"
	NoHistory      Code = "no_history"
)

// RetryAfter returns how long to wait before the same request may succeed,
// or zero if repeating it cannot help.
func (c Code) RetryAfter() time.Duration {
	switch c {
	case Unavailable, RateLimited, Overloaded:
		return time.Second
	case StorageFull:
		return 5 * time.Second
	default:
		return 0
	}
}

// An Error is a failure that a client is told about. Its message says what was
// wrong and what would be right.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Index   *int   `json:"index,omitempty"` // the message that failed a batch

	MaxTTLMS int64   `json:"max_ttl_ms,omitzero"` // the longest idempotency_ttl_ms, if a longer one was refused
	Seq      *uint64 `json:"seq,omitempty"`       // of the subject's value, or zero for none, if an if_seq was not that

	alone *Error        // the same failure without its index
	wait  time.Duration // zero leaves it to the code
}

// RetryAfter is [Code.RetryAfter], unless the error knows better.
func (e *Error) RetryAfter() time.Duration {
	return cmp.Or(e.wait, e.Code.RetryAfter())
}

// Retry returns an [Error] for a request that may succeed after the given wait.
func Retry(code Code, wait time.Duration, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), wait: (wait + time.Millisecond - 1).Truncate(time.Millisecond)}
}

// HeldBack reports whether err refuses a request for a limit that callers share.
func HeldBack(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Code == RateLimited || e.Code == Overloaded || e.Code == StorageFull)
}

// Errorf returns an [Error] with a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	return e.Message
}

// Internal reports whether err is the server's own trouble, whose details belong in the log.
func Internal(err error) bool {
	return !errors.As(err, new(*Error))
}

// Public returns what a client may be told about err.
func Public(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Unavailable, Message: "the server could not finish the request; retry it, with the same idempotency key if it had one"}
}

// AtIndex blames err on one message of a batch.
func AtIndex(index int, err error) error {
	e := Public(err)
	blamed := *e
	blamed.Message, blamed.Index, blamed.alone = fmt.Sprintf("message at index %d: %s", index, e.Message), &index, e
	return &blamed
}

// WithoutIndex undoes [AtIndex], for a message that was not sent as part of a batch.
func WithoutIndex(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.alone != nil {
		return e.alone
	}
	return err
}
