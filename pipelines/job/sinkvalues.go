package job

import "fmt"

// condition compiles a setting whose expression is true or false.
func (b *builder) condition(s setting, ifUnset bool) func(record) (bool, error) {
	if s.value == "" {
		return func(record) (bool, error) { return ifUnset, nil }
	}
	e := b.expression(s, s.value)
	return func(r record) (bool, error) {
		value, err := e.evaluate(r)
		holds, ok := value.(bool)
		if err == nil && !ok {
			err = fmt.Errorf("%s is %s, but %s must be true or false", e.text, describe(value), s.key)
		}
		return holds, err
	}
}

// namedTexts compiles a mapping whose expressions give text, as [builder.text] has it.
func namedTexts[P any](b *builder, settings namedSettings, pair func(name, value string) P) func(record) ([]P, error) {
	texts := make([]func(record) (string, error), len(settings))
	for i, s := range settings {
		texts[i] = b.text(s)
	}
	return func(r record) ([]P, error) {
		pairs := make([]P, len(texts))
		for i, text := range texts {
			value, err := text(r)
			if err != nil {
				return nil, err
			}
			pairs[i] = pair(settings[i].key, value)
		}
		return pairs, nil
	}
}
