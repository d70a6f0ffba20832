package job

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setting is one value of the file, as text with its variables replaced. Empty means unset.
type setting struct {
	key, value string
	at         position
}

// namedSettings is a mapping whose keys the user chooses, in the file's order.
type namedSettings []setting

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// expand replaces ${NAME} and ${NAME:-default}, and turns $${ into ${.
func expand(text string, lookup func(string) (string, bool)) (string, error) {
	var err error
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		parts := variable.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		if name == "" {
			if match == "${" {
				err = fmt.Errorf("a variable is written as %s, and a plain ${ as $${", "${NAME} or ${NAME:-default}")
			}
			return "${"
		}
		value, set := lookup(name)
		if value == "" && fallback != "" {
			return strings.TrimPrefix(fallback, ":-")
		}
		if !set {
			err = fmt.Errorf("the variable %s is not set; set it, or write ${%s:-default}", name, name)
		}
		return value
	}), err
}

func (b *builder) reject(s setting, advice string, args ...any) {
	b.add(s.at, "%s is %q; %s", s.key, s.value, fmt.Sprintf(advice, args...))
}

func (b *builder) choice(s setting, allowed ...string) string {
	if s.value != "" && !slices.Contains(allowed, s.value) {
		b.reject(s, "use %s", strings.Join(allowed, " or "))
		return ""
	}
	return s.value
}

func (b *builder) path(s setting) string {
	if s.value == "~" || strings.HasPrefix(s.value, "~/") {
		b.reject(s, "only a shell knows ~, so write ${HOME} in its place")
	}
	return s.value
}

func (b *builder) duration(s setting) time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(s.value, " ", ""))
	if s.value != "" && (err != nil || d < 0) {
		b.reject(s, "give a duration with its unit, such as 500ms, 10s, 5m or 24h")
	}
	return max(d, 0)
}

func (b *builder) positiveDuration(s setting) time.Duration {
	before := len(b.found)
	d := b.duration(s)
	if s.value != "" && d == 0 && len(b.found) == before {
		b.reject(s, "it must be above zero")
	}
	return d
}

// values leaves out what is empty.
func values(list []setting) (texts []string) {
	for _, s := range list {
		if s.value != "" {
			texts = append(texts, s.value)
		}
	}
	return texts
}

func (b *builder) count(s setting) int {
	n, err := strconv.Atoi(s.value)
	if s.value != "" && (err != nil || n < 1) {
		b.reject(s, "give a whole number above zero, in digits alone")
	}
	return n
}

func (b *builder) rate(s setting) float64 {
	n, err := strconv.ParseFloat(strings.TrimSuffix(s.value, "/s"), 64)
	if s.value != "" && (err != nil || !(n > 0)) {
		b.reject(s, "give messages a second, such as 500 or 0.5")
	}
	return n
}

var (
	sizeForm  = regexp.MustCompile(`^([1-9]\d{0,8}) ?([A-Za-z]+)$`)
	sizeUnits = map[string]int64{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

func (b *builder) size(s setting) int64 {
	if parts := sizeForm.FindStringSubmatch(s.value); parts != nil && sizeUnits[strings.ToLower(parts[2])] > 0 {
		n, _ := strconv.ParseInt(parts[1], 10, 64)
		return n * sizeUnits[strings.ToLower(parts[2])]
	}
	if s.value != "" {
		b.reject(s, "give a whole number with its unit, such as 64MiB or 1GB")
	}
	return 0
}
