package settings

import (
	"encoding/json"
	"reflect"
	"strings"
)

type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     string             `json:"default,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Others      json.Marshaler     `json:"additionalProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

func (s *schema) MarshalJSON() ([]byte, error) {
	type plain schema
	return json.Marshal((*plain)(s))
}

// Schema describes the files that T takes, in the draft of JSON Schema that most editors read.
func Schema[T any](catalog Catalog) ([]byte, error) {
	w := schemaWriter{catalog, map[string]*schema{}}
	root := w.group(reflect.TypeFor[T]())
	root.Dialect, root.Definitions = "http://json-schema.org/draft-07/schema#", w.sections
	return json.MarshalIndent(root, "", "  ")
}

type schemaWriter struct {
	catalog  Catalog
	sections map[string]*schema
}

// Any value may be a variable.
const hasVariable = `\$\{`

var patterns = map[string]string{
	"duration": `^0$|^-?[\d.]+ ?[a-zµ]`, "size": `^\d+ ?[A-Za-z]+$`, "integer": `^-?\d+$`, "number": `^-?[\d.]+`, "boolean": `^(true|false)$`,
}

func (w schemaWriter) of(k key, t reflect.Type) *schema {
	switch shape, inner := shapeOf(t); shape {
	case single:
		return singleSchema(k, formOf(t))
	case optional:
		return w.of(k, inner)
	case list:
		item := w.of(k, inner)
		return &schema{AnyOf: []*schema{{Type: []string{"array", "null"}, Items: item}, item}}
	case named:
		return &schema{Type: []string{"object", "null"}, Others: w.of(k, inner)}
	}
	title := titleOf(t)
	if title == "" {
		return w.group(t)
	}
	name := strings.ReplaceAll(strings.ToLower(title), " ", "_")
	if _, begun := w.sections[name]; !begun {
		w.sections[name] = nil
		w.sections[name] = w.group(t)
	}
	// This draft ignores whatever stands beside a reference.
	return &schema{AllOf: []*schema{{Ref: "#/definitions/" + name}}}
}

func singleSchema(k key, form string) *schema {
	s := &schema{Type: []string{"string", "null"}}
	switch {
	case len(k.oneOf) > 0:
		return &schema{AnyOf: []*schema{{Enum: k.oneOf}, {Type: s.Type, Pattern: hasVariable}}}
	case form == "integer", form == "number", form == "boolean":
		s.Type = append(s.Type, form)
	case patterns[form] == "":
		s.Type = append(s.Type, "number", "boolean")
		return s
	}
	s.Pattern = patterns[form] + "|" + hasVariable
	return s
}

func (w schemaWriter) group(t reflect.Type) *schema {
	keys := w.catalog.keysOf(t)
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Others: json.RawMessage("false"), Required: namesOf(keys, "required")}
	for _, k := range keys {
		property := w.of(k, k.typ)
		property.Description, property.Default, s.Properties[k.name] = k.doc, k.fallback, property
		if k.is("alternative") {
			s.OneOf = append(s.OneOf, &schema{Required: []string{k.name}})
		}
	}
	if s.Required == nil && s.OneOf == nil {
		s.Type = append(s.Type, "null")
	}
	return s
}

func titleOf(t reflect.Type) string {
	if section, ok := reflect.TypeAssert[Section](reflect.New(t)); ok {
		return section.SectionTitle()
	}
	return ""
}
