package settings

import (
	"fmt"
	"regexp"
	"strings"
)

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
		if strings.Contains(fallback, "${") {
			err = fmt.Errorf("the default of %s holds another variable; give it plain text", name)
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

var quoted = regexp.MustCompile(`"[^"]+"`)

// Discreetly leaves out what advice quotes of a variable's value, which may be a secret.
func Discreetly(advice, typed, expanded string) string {
	return quoted.ReplaceAllStringFunc(advice, func(match string) string {
		if part := match[1 : len(match)-1]; strings.Contains(expanded, part) && !strings.Contains(typed, part) {
			return `"…"`
		}
		return match
	})
}
