package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

// maxDimensions is the server's.
const maxDimensions = 6

// textOf returns what a column is to read, or nil for null. Bytes have yet to be put in hexadecimal.
func textOf(column *sqlsink.Column, value row.Value, zone *time.Location) ([]byte, error) {
	if value.Kind == row.Null {
		return nil, nil
	}
	if column.Item != nil {
		switch text := bytes.TrimSpace(value.Text); {
		case string(text) == "null": // as a nil slice is written
			return nil, nil
		// The server's own form may begin with bounds, as in [0:1]={a,b}, but is then not JSON.
		case bytes.HasPrefix(text, []byte("[")) && json.Valid(text) && utf8.Valid(text):
			return appendArray(nil, column, text, zone, 1)
		}
	}
	return column.Text(value, zone)
}

// appendArray turns a JSON array into the server's form.
func appendArray(dst []byte, column *sqlsink.Column, list []byte, zone *time.Location, dimension int) ([]byte, error) {
	var items []json.RawMessage
	err := json.Unmarshal(list, &items)
	if err != nil || dimension > maxDimensions {
		return nil, column.Refuse(row.Value{Text: list}, "an array of up to 6 dimensions")
	}
	dst = append(dst, '{')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, column.Delimiter...)
		}
		switch {
		case item[0] == 'n':
			dst = append(dst, "NULL"...)
		case item[0] == '[' && column.Item.Class != sqlsink.JSON:
			dst, err = appendArray(dst, column, item, zone, dimension+1)
		default:
			dst, err = appendItem(dst, column.Item, item, zone)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func appendItem(dst []byte, column *sqlsink.Column, item []byte, zone *time.Location) ([]byte, error) {
	value := row.Value{Kind: row.Number, Text: item}
	switch {
	case column.Class == sqlsink.JSON || item[0] == '{':
		value.Kind = row.Text
	case item[0] == 't' || item[0] == 'f':
		value.Kind = row.Bool
	case item[0] == '"':
		var text string
		_ = json.Unmarshal(item, &text) // It is a part of valid JSON.
		value = row.Value{Kind: row.Text, Text: []byte(text)}
	}
	text, err := column.Text(value, zone)
	if err != nil {
		return nil, err
	}
	if column.Class == sqlsink.Binary {
		data, err := base64.StdEncoding.AppendDecode(nil, text)
		if err != nil || item[0] != '"' {
			return nil, column.Refuse(value, "a list of bytes in Base64")
		}
		text = hex.AppendEncode([]byte(`\x`), data)
	}
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"'), nil
}
