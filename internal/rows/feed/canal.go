package feed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/rows"
)

// Canal reads a flat message.
func Canal(text string) (*Message, error) {
	v, err := parseObject(text, "Canal's flat JSON, which canal.mq.flatMessage=true gives")
	if err != nil {
		return nil, err
	}
	// The time of the commit is that of its statement's start, so it is not the order of the log. When Canal sent it is.
	m := &Message{Table: nameOf(v.Get("database"), v.Get("table")), Statement: v.Get("sql").Text(), version: table.Version{
		Number: intOf(v.Get("ts")), Batch: intOf(v.Get("id")), Committed: intOf(v.Get("es")),
	}}
	if m.version.Number == 0 {
		m.version.Number = m.version.Committed
	}
	switch kind := strings.ToUpper(v.Get("type").Text()); {
	case kind == "TRUNCATE":
		m.Kind = Truncation
	case v.Get("isDdl").Bool():
		m.Kind = Definition
	case kind == "INSERT", kind == "INIT", kind == "UPDATE", kind == "DELETE":
		m.Kind = Changes
		m.changes, err = canalChanges(kind, v.Get("data"), v.Get("old").Items())
	case kind == "":
		return nil, errors.New("the message has no type, so it is not Canal's; check the source's format")
	case len(v.Get("data").Items()) > 0:
		return nil, fmt.Errorf("the message has rows, but its type is %.40q, and not INSERT, UPDATE or DELETE", kind)
	}
	m.primaryKey = v.Get("pkNames").Items()
	types, codes := v.Get("mysqlType"), v.Get("sqlType")
	m.valueOf = func(column string, raw rows.Value) (rows.Value, bool, error) {
		return mysqlValue(raw, types.Get(column).Text(), codes.Get(column))
	}
	return m, err
}

func canalChanges(kind string, data rows.Value, old []rows.Value) ([]change, error) {
	if data.Kind() != rows.List && !data.IsNull() {
		return nil, fmt.Errorf("its data is %s, where Canal has a list of rows; check the source's format", data.Describe())
	}
	changes := make([]change, len(data.Items()))
	for i, row := range data.Items() {
		switch fields := row.Fields(); {
		case len(fields) == 0:
			return nil, fmt.Errorf("row %d of its data is %s, and has no columns", i+1, row.Describe())
		case kind == "DELETE":
			changes[i].before = fields
		case i < len(old) && len(old[i].Fields()) > 0:
			changes[i] = change{overlaid(fields, old[i].Fields()), fields}
		default:
			changes[i].after = fields
		}
	}
	return changes, nil
}

// mysqlValue undoes Canal's writing of every value as text. Times stay text, since they have no zone.
func mysqlValue(raw rows.Value, columnType string, code rows.Value) (_ rows.Value, isJSON bool, err error) {
	name, details, _ := strings.Cut(columnType, "(")
	name, _, _ = strings.Cut(strings.ToLower(name), " ")
	if raw.Kind() != rows.Text {
		return raw, false, nil
	}
	switch text := raw.Text(); name {
	case "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "year", "bit":
		raw, err = number(text)
	case "decimal", "numeric":
		raw, err = number(text)
		raw = raw.AsDecimal()
	case "float", "double", "real":
		if raw, err = number(text); err == nil {
			raw, err = toFloat(raw)
		}
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob",
		"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		raw, err = binaryValue(text, name, details)
	case "enum", "set":
		raw, err = labelled(text, name, details, code)
	}
	return raw, name == "json", err
}

var toFloat = rows.TypeOf(rows.Float).Converter(nil)

func number(text string) (rows.Value, error) {
	n, ok := rows.ParseNumber(text)
	if !ok {
		return n, fmt.Errorf("%.40q is no number, although its type in the message says so", text)
	}
	return n, nil
}

// binaryValue reads a character as a byte, and gives back the zeros that the log leaves off the end of a BINARY.
func binaryValue(text, name, details string) (rows.Value, error) {
	data, err := charmap.ISO8859_1.NewEncoder().String(text)
	if err != nil {
		return rows.Nil(), errors.New("it is binary, but has a character that is no byte; something has changed the message since Canal wrote it")
	}
	if size, _ := strconv.Atoi(strings.TrimSuffix(details, ")")); name == "binary" && size > len(data) && size < 256 {
		data += strings.Repeat("\x00", size-len(data))
	}
	return rows.OfBytes(data), nil
}

// The codes of java.sql.Types under which an ENUM comes as its place, and a SET as its bits.
const integerCode, bitCode = 4, -7

// labelled gives an ENUM or a SET its labels. Other writers of the format give those themselves.
func labelled(text, name, details string, code rows.Value) (rows.Value, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if signed, signedErr := strconv.ParseInt(text, 10, 64); err != nil && signedErr == nil {
		n, err = uint64(signed), nil // a SET with its last bit
	}
	labels := labelsOf(details)
	if err != nil || labels == nil || !code.IsNull() && intOf(code) != integerCode && intOf(code) != bitCode {
		return rows.OfText(text), nil //nolint:nilerr // It is a label already.
	}
	var chosen []string
	for i, label := range labels {
		if name == "enum" && n == uint64(i+1) || name == "set" && n>>i&1 == 1 {
			chosen = append(chosen, label)
		}
	}
	if name == "enum" && n > uint64(len(labels)) || name == "set" && n>>len(labels) != 0 {
		return rows.Nil(), fmt.Errorf("%d is beyond its %d labels; restart Canal, which has not seen a change to the column", n, len(labels))
	}
	return rows.OfText(strings.Join(chosen, ",")), nil
}

var unescaped = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")

// labelsOf reads the list of a type as MySQL shows it, in which a quote inside a label is doubled.
func labelsOf(details string) (labels []string) {
	for len(details) > 0 && (details[0] == '\'' || details[0] == '"') {
		quote, label := details[:1], ""
		for strings.HasPrefix(details, quote) {
			var part string
			part, details, _ = strings.Cut(details[1:], quote)
			label += quote + part
		}
		labels, details = append(labels, unescaped.Replace(label[1:])), strings.TrimLeft(details, ", ")
	}
	return labels
}
