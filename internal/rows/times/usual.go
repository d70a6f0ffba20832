package times

// usual reads what nearly every program writes, 2026-03-04T10:00:01.123+08:00, in half the time that the
// other forms take. The T may be a space, and the fraction and the offset may be missing.
func usual(text string) (p parts, ok bool) {
	const end = len("2026-03-04T10:00:01")
	if len(text) < end || text[4] != '-' || text[7] != '-' || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return p, false
	}
	century, year := pair(text, 0), pair(text, 2)
	p = parts{
		year: 100*century + year, month: pair(text, 5), day: pair(text, 8),
		hour: pair(text, 11), minute: pair(text, 14), second: pair(text, 17), hasClock: true,
	}
	rest := text[end:]
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		rest = rest[1:]
		for unit := int(1e8); rest != "" && isDigit(rest[0]); rest, unit = rest[1:], unit/10 {
			p.nano += unit * int(rest[0]-'0')
		}
	}
	p.hasOffset = rest != ""
	if len(rest) == len("+08:00") && (rest[0] == '+' || rest[0] == '-') && rest[3] == ':' {
		hours, minutes := pair(rest, 1), pair(rest, 4)
		if hours|minutes < 0 || hours > 18 || minutes > 59 {
			return p, false
		}
		if p.offset = 3600*hours + 60*minutes; rest[0] == '-' {
			p.offset = -p.offset
		}
	} else if rest != "" && rest != "Z" {
		return p, false
	}
	return p, century|year|p.month|p.day|p.hour|p.minute|p.second >= 0
}

// pair reads two digits, or gives -1.
func pair(text string, at int) int {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return -1
	}
	return int(10*tens + ones)
}
