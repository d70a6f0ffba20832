package avrocheck

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	hamba "github.com/hamba/avro/v2"
)

// MaxDepth bounds how deeply records, arrays and maps nest.
const MaxDepth = 1000

const maxEmptyItems = 10_000

var (
	errShort = errors.New("the body ends before its value does")
	errRange = errors.New("a number, length or index is out of range")
	errDeep  = fmt.Errorf("it is nested more than %d deep", MaxDepth)
	errEmpty = fmt.Errorf("it has more than %d items that take no bytes", maxEmptyItems)
)

// A scanner checks a body without allocating. The library cannot be left to do so: it allocates
// whatever a length claims, nests without limit and ignores what follows a value.
type scanner struct {
	rest       []byte
	emptyItems int
	sawBytes   bool
}

// Body checks that data is one whole datum, and says whether it holds a value of the type bytes.
func Body(schema hamba.Schema, data []byte) (hasBytes bool, err error) {
	s := scanner{rest: data}
	err = s.value(schema, 0)
	if err == nil && len(s.rest) > 0 {
		err = fmt.Errorf("the value ends %d bytes before the body does", len(s.rest))
	}
	return s.sawBytes, err
}

// Skip gives what follows the first value in part of a body that has been checked.
func Skip(schema hamba.Schema, data []byte) []byte {
	s := scanner{rest: data}
	_ = s.value(schema, 0)
	return s.rest
}

func (s *scanner) value(schema hamba.Schema, depth int) (err error) {
	switch kind := schema.Type(); kind {
	case hamba.Boolean:
		return s.skip(1)
	case hamba.Float:
		return s.skip(4)
	case hamba.Double:
		return s.skip(8)
	case hamba.Fixed:
		return s.skip(int64(schema.(*hamba.FixedSchema).Size()))
	case hamba.Int:
		_, err = s.int(math.MinInt32, math.MaxInt32)
	case hamba.Long:
		_, err = s.long()
	case hamba.Enum:
		_, err = s.int(0, len(schema.(*hamba.EnumSchema).Symbols())-1)
	case hamba.String, hamba.Bytes:
		s.sawBytes = s.sawBytes || kind == hamba.Bytes
		return s.text()
	case hamba.Ref:
		return s.value(schema.(*hamba.RefSchema).Schema(), depth)
	case hamba.Union:
		branches := schema.(*hamba.UnionSchema).Types()
		i, err := s.int(0, len(branches)-1)
		if err != nil {
			return err
		}
		return s.value(branches[i], depth)
	case hamba.Record, hamba.Array, hamba.Map:
		return s.container(schema, depth+1)
	}
	return err
}

func (s *scanner) container(schema hamba.Schema, depth int) error {
	if depth > MaxDepth {
		return errDeep
	}
	switch schema := schema.(type) {
	case *hamba.ArraySchema:
		return s.blocks(func() error { return s.value(schema.Items(), depth) })
	case *hamba.MapSchema:
		return s.blocks(func() error {
			if err := s.text(); err != nil {
				return err
			}
			return s.value(schema.Values(), depth)
		})
	case *hamba.RecordSchema:
		for _, field := range schema.Fields() {
			if err := s.value(field.Type(), depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) blocks(item func() error) error {
	for {
		count, err := s.long()
		switch {
		case err != nil, count == 0:
			return err
		case count > 0:
			err = s.items(count, item)
		default:
			err = s.sizedItems(-count, item)
		}
		if err != nil {
			return err
		}
	}
}

// sizedItems checks the block's size too, since the library skips a block by it.
func (s *scanner) sizedItems(count int64, item func() error) error {
	size, err := s.long()
	if err != nil {
		return err
	}
	before := len(s.rest)
	if err := s.items(count, item); err != nil {
		return err
	}
	if count < 0 || size != int64(before-len(s.rest)) { // the lowest long has no negation
		return errRange
	}
	return nil
}

func (s *scanner) items(count int64, item func() error) error {
	for range count {
		before := len(s.rest)
		if err := item(); err != nil {
			return err
		}
		if len(s.rest) == before {
			s.emptyItems++
			if s.emptyItems > maxEmptyItems {
				return errEmpty
			}
		}
	}
	return nil
}

func (s *scanner) text() error {
	size, err := s.long()
	if err != nil {
		return err
	}
	return s.skip(size)
}

func (s *scanner) skip(size int64) error {
	switch {
	case size < 0:
		return errRange
	case size > int64(len(s.rest)):
		return errShort
	}
	s.rest = s.rest[size:]
	return nil
}

func (s *scanner) long() (int64, error) {
	n, size := binary.Varint(s.rest)
	if size == 0 {
		return 0, errShort
	}
	return n, s.skip(int64(size)) // the size is negative after an overflow
}

// int refuses a padded number, of which the library would skip only the first five bytes.
func (s *scanner) int(low, high int) (int, error) {
	before := len(s.rest)
	n, err := s.long()
	if err == nil && (n < int64(low) || n > int64(high) || before-len(s.rest) > binary.MaxVarintLen32) {
		err = errRange
	}
	return int(n), err
}
