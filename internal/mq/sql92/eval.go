package sql92

type (
	lookup    = func(name string) (string, bool)
	evaluator func(lookup) value
)

func constant(v value) evaluator {
	return func(lookup) value { return v }
}

func property(name string) evaluator {
	return func(get lookup) value {
		if s, ok := get(name); ok {
			return value{kind: text, text: s}
		}
		return value{}
	}
}

func negate(operand evaluator) evaluator {
	return func(get lookup) value {
		switch v := operand(get); v.kind {
		case integer, long:
			return value{kind: v.kind, whole: -v.whole}
		case double:
			return value{kind: double, real: -v.real}
		case failed:
			return v
		}
		return value{}
	}
}

func not(operand evaluator) evaluator {
	return func(get lookup) value {
		v := operand(get)
		if v.kind == boolean {
			return truth(v.whole == 0)
		}
		return v
	}
}

// logical is OR when the decisive value is true, and AND when it is false.
func logical(decisive bool, left, right evaluator) evaluator {
	return func(get lookup) value {
		return combine(decisive, left(get), func() value { return right(get) })
	}
}

func combine(decisive bool, left value, right func() value) value {
	if left.kind == failed || left == truth(decisive) {
		return left
	}
	if r := right(); r != truth(!decisive) {
		return r
	}
	return left
}

// testString applies test to a string, and gives otherwise for any other value.
func testString(operand evaluator, otherwise value, test func(string) bool) evaluator {
	return func(get lookup) value {
		switch v := operand(get); v.kind {
		case text:
			return truth(test(v.text))
		case failed:
			return v
		}
		return otherwise
	}
}

func equal(left, right evaluator) evaluator {
	return func(get lookup) value {
		l, r := left(get), right(get)
		switch {
		case l.kind == failed || r.kind == failed:
			return value{kind: failed}
		case r.kind == null:
			return truth(l.kind == null)
		case l.kind == null:
			return l
		}
		if sign, ok := compare(l, r); ok {
			return truth(sign == 0)
		}
		return value{kind: failed}
	}
}

func ordered(operator string, left, right evaluator) evaluator {
	return func(get lookup) value { return order(operator, left(get), right(get)) }
}

// between evaluates its subject once, or nesting would double the work at each level.
func between(subject, low, high evaluator, negated bool) evaluator {
	lower, upper := ">=", "<="
	if negated {
		lower, upper = "<", ">"
	}
	return func(get lookup) value {
		v := subject(get)
		return combine(negated, order(lower, v, low(get)), func() value { return order(upper, v, high(get)) })
	}
}

func order(operator string, left, right value) value {
	if left.kind == text && right.kind == text {
		left, right = convert(left.text, double), convert(right.text, double)
	}
	for _, v := range [...]value{left, right} {
		if v.kind == null || v.kind == failed {
			return v
		}
	}
	sign, ok := compare(left, right)
	if !ok {
		return value{kind: failed}
	}
	switch operator {
	case "<":
		return truth(sign < 0)
	case "<=":
		return truth(sign <= 0)
	case ">":
		return truth(sign > 0)
	}
	return truth(sign >= 0)
}
