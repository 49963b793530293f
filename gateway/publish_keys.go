package gateway

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// key returns the idempotency key of a draft that has become item, or nil if it has none.
func (p *Publisher) key(caller *grant.Caller, d *message.Draft, item *entry.Item) (*entry.Key, error) {
	switch {
	case d.Key == "" && d.KeyTTL != 0:
		return nil, fault.Errorf(fault.BadRequest, `"idempotency_ttl_ms" needs an idempotency key; give one or leave it out`)
	case d.Key == "":
		return nil, nil
	}
	ttl, err := d.KeyLife(p.KeyWindow())
	if err != nil {
		return nil, err
	}
	return &entry.Key{ID: digest([]byte(caller.User), []byte(item.Message.Subject), []byte(d.Key)), Content: contentDigest(item), TTL: ttl}, nil
}

// contentDigest leaves out the headers, if_seq, expires_at and deliver_at, which a publisher may well work out anew for each try.
func contentDigest(item *entry.Item) entry.Digest {
	flags := byte(record.Flags(item.Guaranteed, item.Message.Binary, item.Message.Retained, item.Message.Deleted, item.Message.Append, item.Owner != nil))
	if item.Supersedes != nil {
		return digest([]byte{flags}, []byte(item.Message.ReplyTo), item.Message.Data, []byte(item.Supersedes.Key()))
	}
	return digest([]byte{flags}, []byte(item.Message.ReplyTo), item.Message.Data)
}

// digest hashes each part after its length, so that no two lists of parts run together.
// Digests are stored: a change here is a change of the store's format.
func digest(parts ...[]byte) entry.Digest {
	hash := sha256.New()
	var scratch [sha256.Size]byte
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(scratch[:0], uint64(len(part))))
		hash.Write(part)
	}
	return entry.Digest(hash.Sum(scratch[:0]))
}
