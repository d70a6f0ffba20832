package rocketmq

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/mq/sql92"
	"github.com/sluice/sluice/internal/mq/stored"
)

// A Filter selects a topic's messages on the broker. The zero Filter selects all.
type Filter struct {
	// Tags is "*", or tags joined by "||", such as "paid || refunded".
	Tags string
	// SQL is an SQL92 condition on the properties, such as "region = 'eu' AND cents > 100".
	// It excludes Tags, and needs enablePropertyFilter=true on the brokers.
	SQL string
}

// filter is a Filter that has been checked.
type filter struct {
	kind, expression string // as a broker wants them
	tags             map[string]bool
	sql              *sql92.Expr
	// unapplied says that the broker does not apply the SQL.
	unapplied bool
}

var everything = &filter{kind: "TAG", expression: "*"}

// Validate reports a filter that a broker would refuse or misread. The topic is named in the error.
func (f Filter) Validate(topic string) error {
	_, err := f.compile(topic)
	return err
}

func (f Filter) compile(topic string) (*filter, error) {
	tags, all := stored.ParseTags(f.Tags)
	all = all || strings.TrimSpace(f.Tags) == "*"
	switch {
	case f.SQL != "" && !all:
		return nil, errorOf(ErrBadFilter, "topic %s has both a tag filter and an SQL filter: keep the SQL, and test TAGS in it", topic)
	case f.SQL != "":
		// A broker that cannot parse a pull's filter sends every message.
		sql, err := sql92.Parse(f.SQL)
		if err != nil {
			return nil, errorOf(ErrBadFilter, "the SQL filter %.200q of topic %s does not parse: %v", f.SQL, topic, err)
		}
		if rest := sql.Ignored(); rest != "" {
			return nil, errorOf(ErrBadFilter, "the SQL filter of topic %s does not parse from %.100q on, and a broker would ignore that part", topic, rest)
		}
		return &filter{kind: "SQL92", expression: f.SQL, sql: &sql}, nil
	case all:
		return everything, nil
	case len(f.Tags) > sql92.MaxLength:
		return nil, errorOf(ErrBadFilter, "the tag filter of topic %s has %d bytes, and the limit is %d", topic, len(f.Tags), sql92.MaxLength)
	case len(tags) == 0:
		return nil, errorOf(ErrBadFilter, "the tag filter %.100q of topic %s names no tag: write it as \"a || b\", or \"*\" for all", f.Tags, topic)
	}
	compiled := &filter{kind: "TAG", expression: strings.Join(tags, "||"), tags: map[string]bool{}}
	for _, tag := range tags {
		compiled.tags[tag] = true
	}
	return compiled, nil
}

// hashesToZero is a tag with the hash that a broker gives to a record with no tag.
const hashesToZero = "f5a5a608"

// on returns the filter as it must be for one way of storing. A broker judges a stored batch by the
// batch's own properties, which lack those of its messages, so it has to let every batch through.
func (f *filter) on(s storage) *filter {
	if f == everything {
		return f
	}
	fitted := *f
	fitted.unapplied = s.compacted && f.sql != nil
	switch {
	case s.unbatched:
	case f.sql != nil:
		// The line break ends any comment.
		fitted.expression = "INNER_NUM IS NOT NULL OR (" + f.expression + "\n)"
	default:
		fitted.expression += "||" + hashesToZero
	}
	return &fitted
}

// matches judges a record that holds one message.
func (f *filter) matches(properties []byte) bool {
	if f.unapplied {
		return f.matchesEntry(properties)
	}
	return f.matchesTag(properties)
}

// matchesTag repeats the broker's test, which compares only hashes.
func (f *filter) matchesTag(properties []byte) bool {
	return f.tags == nil || f.tags[string(stored.Property(properties, stored.PropertyTag))]
}

// matchesEntry judges a message inside a stored batch, where the broker does not look.
func (f *filter) matchesEntry(properties []byte) bool {
	if f.sql == nil {
		return f.matchesTag(properties)
	}
	return f.sql.Match(func(name string) (string, bool) {
		value := stored.Property(properties, name)
		return string(value), value != nil
	})
}

var stringOrNewerOperator = regexp.MustCompile(`(?i)'[^']*'|\b(CONTAINS|STARTSWITH|ENDSWITH)\b`)

// checkRelease refuses the operators that an older broker would silently ignore.
func (f *filter) checkRelease(q Queue, version int) error {
	if f.sql == nil || version >= version513 {
		return nil
	}
	for _, match := range stringOrNewerOperator.FindAllStringSubmatch(f.expression, -1) {
		if operator := match[1]; operator != "" {
			return errorOf(ErrBadFilter, "the SQL filter of topic %s uses %s, which broker %s is too old to know", q.Topic, operator, q.Broker)
		}
	}
	return nil
}
