package http

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var word = regexp.MustCompile(`[\p{L}\p{N}]+`)

// secretsOf matches what a server might echo of the URL and the headers. It goes word by word, since
// an echo may escape the punctuation between words in any way.
func secretsOf(a address, header http.Header) *regexp.Regexp {
	var texts []string
	for _, text := range []string{a.origin.User.String(), a.path, a.query} {
		text = placeholder.ReplaceAllString(text, " ")
		plain, _ := url.PathUnescape(text)
		texts = append(texts, text, plain)
	}
	for name, values := range header {
		if name != "Content-Type" && name != "User-Agent" {
			texts = append(texts, values...)
		}
	}
	words := word.FindAllString(strings.ToValidUTF8(strings.Join(texts, " "), " "), -1)
	if len(words) == 0 {
		return nil
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for i, w := range words {
		if len(w) < 4 && !strings.ContainsFunc(w, func(r rune) bool { return r > 'z' }) {
			words[i] = `\b` + w + `\b` // or "v1" and "a" would leave nothing to read
		}
	}
	return regexp.MustCompile(strings.Join(words, "|"))
}

// hide is for all text that comes from the server or the transport.
func (e *endpoint) hide(text string) string {
	if e.secrets == nil {
		return text
	}
	return e.secrets.ReplaceAllLiteralString(text, "***")
}
