package cli

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/sql92"
	"github.com/sluice/sluice/internal/stored"
	"github.com/sluice/sluice/rocketmq"
)

// matcher applies a filter here and not on the broker, where SQL92 is off by default.
func matcher(filter rocketmq.Filter, topic string) (func(*rocketmq.Message) bool, error) {
	if err := filter.Validate(topic); err != nil {
		return nil, err
	}
	if filter.SQL == "" {
		tags, all := stored.ParseTags(strings.TrimSpace(filter.Tags))
		return func(m *rocketmq.Message) bool { return all || slices.Contains(tags, m.Tag()) }, nil
	}
	condition, err := sql92.Parse(filter.SQL)
	return func(m *rocketmq.Message) bool {
		return condition.Match(func(name string) (string, bool) {
			value := m.Property(name)
			return value, value != ""
		})
	}, err
}
