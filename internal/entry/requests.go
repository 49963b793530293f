package entry

import "github.com/tidegate/tidegate/internal/subject"

// A Request is a message with a reply_to, as far as it takes to tell who may answer it.
type Request struct {
	ReplyTo, Subject subject.Subject
	Seq              uint64 // zero for a standard message
	Time             int64
}

// ForgetRequests removes the records of requests, except those that have been asked again since.
type ForgetRequests struct {
	Requests []Request
}

// Size implements [Entry].
func (f ForgetRequests) Size() int64 {
	size := int64(smallSize)
	for _, r := range f.Requests {
		size += int64(len(r.ReplyTo)+len(r.Subject)) + 32
	}
	return size
}
