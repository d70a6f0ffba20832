// Package avrocheck checks Avro schemas and bodies, so that a reader need not trust either.
package avrocheck

import (
	"encoding/json"
	"fmt"

	hamba "github.com/hamba/avro/v2"
)

// Parse reads a schema. Role is what its errors call it.
func Parse(role, text string) (hamba.Schema, error) {
	// The library would report broken JSON as the name of an unknown type.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the Avro %s is not valid JSON: %w", role, err)
	}
	// The default cache would lend this schema the named types of every other in the process.
	schema, err := hamba.ParseWithCache(text, "", new(hamba.SchemaCache))
	if err != nil {
		return nil, fmt.Errorf("the Avro %s is not valid: %w", role, err)
	}
	return schema, nil
}
