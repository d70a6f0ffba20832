package avrofile

import (
	"encoding/binary"

	"github.com/hamba/avro/v2"
)

const maxDepth = 1000

// A cursor finds where each record of a block ends, which only the schema can tell. The codec checks the values.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) skip(schema avro.Schema, depth int) {
	c.failed = c.failed || depth > maxDepth
	if c.failed {
		return
	}
	switch schema.Type() {
	case avro.Boolean:
		c.pass(1)
	case avro.Float:
		c.pass(4)
	case avro.Double:
		c.pass(8)
	case avro.Fixed:
		c.pass(int64(schema.(*avro.FixedSchema).Size()))
	case avro.Int, avro.Long, avro.Enum:
		c.long()
	case avro.String, avro.Bytes:
		c.pass(c.long())
	case avro.Ref:
		c.skip(schema.(*avro.RefSchema).Schema(), depth)
	case avro.Union:
		branches, chosen := schema.(*avro.UnionSchema).Types(), c.long()
		c.failed = c.failed || chosen < 0 || chosen >= int64(len(branches))
		if !c.failed {
			c.skip(branches[chosen], depth)
		}
	case avro.Record:
		for _, field := range schema.(*avro.RecordSchema).Fields() {
			c.skip(field.Type(), depth+1)
		}
	case avro.Array:
		c.items(func() { c.skip(schema.(*avro.ArraySchema).Items(), depth+1) })
	case avro.Map:
		c.items(func() {
			c.pass(c.long())
			c.skip(schema.(*avro.MapSchema).Values(), depth+1)
		})
	}
}

func (c *cursor) items(skip func()) {
	for count := c.long(); count != 0 && !c.failed; count = c.long() {
		if count < 0 { // The size of the items follows.
			c.pass(c.long())
		}
		// If one item takes no bytes, neither do the others.
		for before := -1; count > 0 && len(c.rest) != before; count-- {
			before = len(c.rest)
			skip()
		}
	}
}

func (c *cursor) long() int64 {
	n, size := binary.Varint(c.rest)
	c.failed = c.failed || size == 0
	c.pass(int64(size)) // The size is negative after an overflow.
	return n
}

func (c *cursor) pass(size int64) {
	c.failed = c.failed || size < 0 || size > int64(len(c.rest))
	if !c.failed {
		c.rest = c.rest[size:]
	}
}
