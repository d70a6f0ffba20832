package sources

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/sql92"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/rocketmq"
)

// Matcher applies a valid filter as a broker would, to a message that is given by its properties.
func Matcher(filter rocketmq.Filter) func(property func(name string) string) bool {
	if filter.SQL == "" {
		tags, all := stored.ParseTags(strings.TrimSpace(filter.Tags))
		return func(property func(string) string) bool {
			return all || slices.Contains(tags, property(stored.PropertyTag))
		}
	}
	condition, _ := sql92.Parse(filter.SQL)
	return func(property func(string) string) bool {
		return condition.Match(func(name string) (string, bool) {
			value := property(name)
			return value, value != ""
		})
	}
}

// propertiesOf gives back the properties that metadata was made from.
func propertiesOf(m *codec.Metadata) func(name string) string {
	return func(name string) string {
		switch name {
		case stored.PropertyID:
			return m.ID
		case stored.PropertyTag:
			return m.Tag
		case stored.PropertyKeys:
			return strings.Join(m.Keys, " ")
		case stored.PropertyGroup:
			return m.Group
		}
		return m.Properties[name]
	}
}
