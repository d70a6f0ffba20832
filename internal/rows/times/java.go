package times

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// javaLetters are the letters of Java's patterns that are understood here. Y is among them so that it can be corrected.
const javaLetters = "yuYMLdDEaHhmsSXxZz"

var (
	strftimePart = regexp.MustCompile(`%-?[A-Za-z]`)
	fromStrftime = strings.NewReplacer("%Y", "yyyy", "%y", "yy", "%m", "MM", "%d", "dd", "%H", "HH", "%I", "hh", "%M", "mm",
		"%S", "ss", "%f", "SSSSSS", "%p", "a", "%b", "MMM", "%B", "MMMM", "%a", "EEE", "%A", "EEEE", "%j", "DDD", "%z", "Z",
		"%Z", "z", "%F", "yyyy-MM-dd", "%T", "HH:mm:ss", "%-m", "M", "%-d", "d", "%-H", "H")
	// buriedField finds a field in a word that is otherwise plain, as in logyyyyMMdd.
	buriedField = regexp.MustCompile(`yyyy|YYYY|MMdd|HH`)
	// sureField finds the letters that nobody writes as plain text.
	sureField = regexp.MustCompile(`yy|YY|uuuu|MM|dd|DD|HH|hh|mm|ss`)
)

// hasJavaField reports whether a pattern has a word that can only be meant as Java's.
func hasJavaField(pattern string) bool {
	for s := (scanner{pattern}); s.rest != ""; {
		word := s.take(max(s.letters(), 1))
		if !strings.HasPrefix(s.rest, "=") && (isFields(word) && sureField.MatchString(word) || buriedField.MatchString(word)) {
			return true
		}
	}
	return false
}

// isFields tells yyyyMMdd and ddTHH from plain words, even those like "day" whose letters are all fields.
func isFields(word string) bool {
	if strings.Trim(word, javaLetters+"T") != "" || word == "add" || word == "mass" {
		return false
	}
	return strings.Trim(word, word[:1]) == "" || sureField.MatchString(word) || word[1:] != strings.ToLower(word[1:]) || word == "ah"
}

// compileJava's errors can follow the pattern.
func compileJava(pattern string) ([]field, error) {
	if strftimePart.MatchString(pattern) {
		right := fromStrftime.Replace(pattern)
		if strings.Contains(right, "%") {
			right = "yyyy-MM-dd HH:mm:ss"
		}
		return nil, fmt.Errorf("is in the form of strftime: write it like %s", right)
	}
	if strings.Contains(pattern, "HH24") {
		return nil, errors.New("is in the form of to_char: write it like yyyy-MM-dd HH:mm:ss")
	}
	fields, err := splitJava(pattern)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(fields, func(f field) bool { return f.letter != 0 }) {
		return nil, errors.New("holds no part of a time: write it like yyyy-MM-dd HH:mm:ss, or 2006-01-02 15:04:05")
	}
	if err := checkMistakes(fields); err != nil {
		return nil, err
	}
	for i := range len(fields) - 1 {
		next := fields[i+1]
		fields[i].packed = next.isNumber() || next.letter == 0 && isDigit(next.text[0])
	}
	return fields, nil
}

func splitJava(pattern string) ([]field, error) {
	var fields []field
	for s := (scanner{pattern}); s.rest != ""; {
		switch {
		case s.text("''"):
			fields = append(fields, field{text: "'", source: "''"})
		case s.rest[0] == '\'':
			quoted, ok := takeQuoted(&s)
			if !ok {
				return nil, errors.New("has a quote that is not closed: close it, or write two for a quote itself")
			}
			fields = append(fields, quoted)
		case s.letters() == 0:
			fields = append(fields, literal(s.take(1)))
		default:
			word := s.take(s.letters())
			more, err := splitWord(word, strings.HasPrefix(s.rest, "="))
			if err != nil {
				return nil, err
			}
			fields = append(fields, more...)
		}
	}
	return fields, nil
}

func takeQuoted(s *scanner) (field, bool) {
	for end := 1; end < len(s.rest); end++ {
		if strings.HasPrefix(s.rest[end:], "''") {
			end++
		} else if s.rest[end] == '\'' {
			source := s.take(end + 1)
			return field{text: strings.ReplaceAll(source[1:end], "''", "'"), source: source}, true
		}
	}
	return field{}, false
}

func splitWord(word string, isLabel bool) ([]field, error) {
	if isLabel {
		return []field{literal(word)}, nil
	}
	if !isFields(word) {
		if strings.Trim(word, word[:1]) == "" || buriedField.MatchString(word) {
			return nil, fmt.Errorf("has %s, which is not a known part of a time: use y, M, d, E, H, h, a, m, s, S, X and Z, and put other text in single quotes", word)
		}
		return []field{literal(word)}, nil
	}
	var fields []field
	for word != "" {
		rest := strings.TrimLeft(word, word[:1])
		run := word[:len(word)-len(rest)]
		word = rest
		switch run[0] {
		case 'T':
			fields = append(fields, literal(run))
		case 'u':
			fields = append(fields, field{letter: 'y', width: len(run), source: run})
		case 'L':
			fields = append(fields, field{letter: 'M', width: len(run), source: run})
		default:
			fields = append(fields, field{letter: run[0], width: len(run), source: run})
		}
	}
	return fields, nil
}
