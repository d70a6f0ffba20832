package remoting

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
	"sync"
)

// The fields that signing adds to a request.
const (
	FieldAccessKey     = "AccessKey"
	FieldSecurityToken = "SecurityToken"
	FieldSignature     = "Signature"
)

// A Signer signs requests for one user, in the way that both versions of the
// ACL check. It is safe for concurrent use.
type Signer struct {
	identity Fields
	macs     sync.Pool
}

// NewSigner returns a Signer. The token may be empty.
func NewSigner(accessKey, secretKey, token string) *Signer {
	s := &Signer{identity: Pairs(FieldAccessKey, accessKey)}
	if token != "" {
		s.identity = append(s.identity, Field{FieldSecurityToken, token})
	}
	s.macs.New = func() any { return newMAC(secretKey) }
	return s
}

// Sign gives c a new list of fields that includes the signature. The old list
// is not changed.
func (s *Signer) Sign(c *Command) {
	fields := make(Fields, 0, len(s.identity)+len(c.Fields)+1)
	fields = append(append(fields, s.identity...), c.Fields...)
	m := s.macs.Get().(*mac)
	signature := m.sum(fields, c.Body)
	s.macs.Put(m)
	fields = append(fields, Field{FieldSignature, signature})
	c.Fields = fields
}

// Verify reports whether c was signed with secretKey.
func Verify(c *Command, secretKey string) bool {
	want := newMAC(secretKey).sum(slices.Clone(c.Fields), c.Body)
	return hmac.Equal([]byte(want), []byte(c.Fields.Get(FieldSignature)))
}

type mac struct {
	hash    hash.Hash
	scratch []byte
}

func newMAC(secretKey string) *mac { return &mac{hash: hmac.New(sha1.New, []byte(secretKey))} }

// sum sorts fields in place.
func (m *mac) sum(fields Fields, body []byte) string {
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	m.scratch = m.scratch[:0]
	for _, f := range fields {
		if f.Name != FieldSignature {
			m.scratch = append(m.scratch, f.Value...)
		}
	}
	m.hash.Reset()
	m.hash.Write(m.scratch)
	m.hash.Write(body)
	return base64.StdEncoding.EncodeToString(m.hash.Sum(m.scratch[:0]))
}
