package remoting

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func appendJSONHeader(dst []byte, c *Command) []byte {
	dst = strconv.AppendInt(append(dst, `{"code":`...), int64(c.Code), 10)
	dst = append(dst, `,"extFields":{`...)
	for i, f := range c.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendQuoted(append(appendQuoted(dst, f.Name), ':'), f.Value)
	}
	dst = strconv.AppendInt(append(dst, `},"flag":`...), int64(c.Flag), 10)
	dst = strconv.AppendInt(append(dst, `,"language":"GO","opaque":`...), int64(c.Opaque), 10)
	if c.Remark != "" {
		dst = appendQuoted(append(dst, `,"remark":`...), c.Remark)
	}
	dst = strconv.AppendInt(append(dst, `,"version":`...), int64(c.Version), 10)
	return append(dst, '}')
}

func appendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := range len(s) {
		switch b := s[i]; {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// parseJSONHeader runs for every pull, so it first tries the plain form that
// servers write, which it can read without reflection or allocation.
func parseJSONHeader(header string, c *Command) error {
	if parsePlainJSONHeader(header, c) {
		return nil
	}
	return parseAnyJSONHeader(header, c)
}

func parseAnyJSONHeader(header string, c *Command) error {
	var h struct {
		Code, Version, Opaque, Flag int32
		Remark                      string
		ExtFields                   map[string]string
	}
	if err := json.Unmarshal([]byte(header), &h); err != nil {
		return fmt.Errorf("%w: header: %w", ErrMalformed, err)
	}
	c.Code, c.Version, c.Opaque, c.Flag, c.Remark = int(h.Code), int(h.Version), h.Opaque, h.Flag, h.Remark
	c.Fields = c.Fields[:0]
	for _, name := range slices.Sorted(maps.Keys(h.ExtFields)) {
		c.Fields = append(c.Fields, Field{name, h.ExtFields[name]})
	}
	return nil
}

// parsePlainJSONHeader gives up at an escape, a space or an unknown key.
func parsePlainJSONHeader(header string, c *Command) bool {
	if strings.IndexByte(header, '\\') >= 0 {
		return false
	}
	in := plainJSON{rest: header}
	for more := in.open(); more; more = in.next() {
		switch in.key() {
		case "code":
			c.Code = int(in.number())
		case "version":
			c.Version = int(in.number())
		case "opaque":
			c.Opaque = in.number()
		case "flag":
			c.Flag = in.number()
		case "remark":
			c.Remark = in.text()
		case "language", "serializeTypeCurrentRPC":
			in.text()
		case "extFields":
			for more := in.open(); more; more = in.next() {
				name := in.key()
				c.Fields = append(c.Fields, Field{name, in.text()})
			}
		default:
			return false
		}
	}
	return !in.failed && in.rest == ""
}

type plainJSON struct {
	rest   string
	failed bool
}

func (in *plainJSON) accept(b byte) bool {
	if in.rest == "" || in.rest[0] != b {
		return false
	}
	in.rest = in.rest[1:]
	return true
}

func (in *plainJSON) expect(b byte) {
	if !in.accept(b) {
		in.fail()
	}
}

func (in *plainJSON) fail() { in.rest, in.failed = "", true }

// open and next report whether the object has a member to read.
func (in *plainJSON) open() bool {
	in.expect('{')
	return !in.failed && !in.accept('}')
}

func (in *plainJSON) next() bool {
	if in.accept(',') {
		return true
	}
	in.expect('}')
	return false
}

func (in *plainJSON) key() string {
	s := in.text()
	in.expect(':')
	return s
}

func (in *plainJSON) text() string {
	in.expect('"')
	end := strings.IndexByte(in.rest, '"')
	if end < 0 {
		in.fail()
		return ""
	}
	s := in.rest[:end]
	in.rest = in.rest[end+1:]
	return s
}

func (in *plainJSON) number() int32 {
	end := 0
	for end < len(in.rest) && in.rest[end] != ',' && in.rest[end] != '}' {
		end++
	}
	n, err := strconv.ParseInt(in.rest[:end], 10, 32)
	in.rest = in.rest[end:]
	if err != nil {
		in.fail()
	}
	return int32(n)
}
