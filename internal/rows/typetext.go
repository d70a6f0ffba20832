package rows

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/rows/times"
)

const maxTypeDepth = 32

var (
	plainName = regexp.MustCompile(`^[\pL\pN_$]+`)
	quotedIn  = regexp.MustCompile("^(?:'(?:[^']|'')*'|`(?:[^`]|``)*`)")
)

// synonyms are the words of SQL that users bring with them.
var synonyms = map[string]string{
	"bool": "boolean", "integer": "int", "smallint": "int", "tinyint": "int", "long": "bigint", "float": "double", "numeric": "decimal",
	"text": "string", "varchar": "string", "char": "string", "binary": "bytes", "varbinary": "bytes", "datetime": "timestamp", "timestamp_ltz": "timestamp",
}

// Form names it in the reference.
func (*Type) Form() string { return "type" }

// UnmarshalText reads what [Type.String] writes, in any letter case.
func (t *Type) UnmarshalText(text []byte) error {
	p := typeParser{rest: string(text)}
	*t = p.parse(0)
	if strings.TrimSpace(p.rest) != "" {
		p.unexpected()
	}
	return p.err
}

// A typeParser's first error sticks.
type typeParser struct {
	rest string
	err  error
}

func (p *typeParser) fail(err error) { p.err, p.rest = cmp.Or(p.err, err), "" }

func (p *typeParser) unexpected() {
	if rest := strings.TrimSpace(p.rest); rest != "" {
		p.fail(fmt.Errorf("%.20q is out of place; write it as in decimal(18,2), array<string>, map<string,int> or row<id bigint, name string>", rest))
	}
	p.fail(errors.New("it is cut short; put quotes around it, since in braces YAML takes a comma for its end"))
}

func (p *typeParser) take(sign string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), sign)
	return found
}

func (p *typeParser) expect(sign string) {
	if !p.take(sign) {
		p.unexpected()
	}
}

func (p *typeParser) word() (text string, quoted bool) {
	p.rest = strings.TrimSpace(p.rest)
	text = cmp.Or(plainName.FindString(p.rest), quotedIn.FindString(p.rest))
	p.rest = p.rest[len(text):]
	if text == "" {
		p.unexpected()
	} else if quote := text[:1]; quote == "'" || quote == "`" {
		return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote), true
	}
	return text, false
}

func (p *typeParser) number(least, most int, what string) int {
	word, _ := p.word()
	n, err := strconv.Atoi(word)
	if err != nil || n < least || n > most {
		p.fail(fmt.Errorf("%s must be from %d to %d", what, least, most))
	}
	return n
}

func (p *typeParser) parse(depth int) (t Type) {
	word, _ := p.word()
	name := cmp.Or(synonyms[strings.ToLower(word)], strings.ToLower(word))
	kind := slices.Index(kindNames[:], name)
	switch {
	case depth > maxTypeDepth:
		p.fail(fmt.Errorf("it nests more than %d levels deep", maxTypeDepth))
	case name == "int":
		t = Type{Kind: Int, Small: true}
	case name == "map":
		t = p.mapType(depth)
	case kind < 0 || Kind(kind) == Duration:
		p.fail(errors.New("use boolean, int, bigint, double, decimal, decimal(p,s), string, bytes, date, timestamp, array<T>, map<K,V>, row<name T, ...> or json"))
	default:
		t.Kind = Kind(kind)
		p.parameters(&t, depth)
	}
	return t
}

func (p *typeParser) mapType(depth int) Type {
	p.expect("<")
	key := p.parse(depth + 1)
	p.expect(",")
	item := p.parse(depth + 1)
	p.expect(">")
	if key.Kind >= List {
		p.fail(errors.New("the key of a map cannot be an array, a map or a row"))
	}
	return Type{Kind: Object, Key: &key, Item: &item}
}

func (p *typeParser) parameters(t *Type, depth int) {
	switch {
	case t.Kind == List:
		p.expect("<")
		t.Item = new(p.parse(depth + 1))
		p.expect(">")
	case t.Kind == Object:
		p.expect("<")
		for more := true; more; more = p.take(",") {
			name, _ := p.word()
			if slices.Contains(Names(t.Columns), name) {
				p.fail(fmt.Errorf("the row has two fields called %s", name))
			}
			t.Columns = append(t.Columns, Column{name, p.parse(depth + 1)})
		}
		p.expect(">")
	case t.Kind == Decimal && p.take("("):
		t.Precision = p.number(1, MaxDigits, "the precision")
		if p.take(",") {
			t.Scale = p.number(0, t.Precision, "the scale")
		}
		p.expect(")")
	case (t.Kind == Time || t.Kind == Date) && p.take("("):
		p.timeForm(t)
		p.expect(")")
	}
}

func (p *typeParser) timeForm(t *Type) {
	switch word, quoted := p.word(); {
	case IsUnit(strings.ToLower(word)):
		t.Unit = strings.ToLower(word)
	case quoted:
		t.Pattern = word
		if _, err := times.Compile(word); err != nil {
			p.fail(err)
		}
	default:
		p.fail(errors.New("a time keeps all its digits, so in the brackets give the unit of a number (s, ms, us, ns or days), or a pattern in quotes such as 'dd/MM/yyyy'"))
	}
}
