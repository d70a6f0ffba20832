package observe

import (
	"regexp"
	"strings"
)

const (
	// maxText bounds an error that quotes a large message.
	maxText = 2000
	// maxSearched bounds the work, which each probe and each scrape repeats.
	maxSearched = 2 * maxText
)

const (
	secretName = `(?:password|passwd|pwd|secret|(?:api|access|secret|private)[_-]?key|[_-]token)`
	// Errors use these words in other senses too, as in "invalid token: near x".
	vagueName = `(?:token|signature)`
	// A quote may have lost its end where the text was cut.
	secretValue = `(?:\\"(?:\\\\\\"|[^"])*"?|"(?:\\.|[^"])*"?|'[^']*'?|[^\s,;&]+)`
)

var secrets = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(://)(?:[^\s/]*|[^\s/:]*:[^\s"]*)@`), "$1***@"},
	{regexp.MustCompile(`[^\s:"']+:\S*@(tcp|unix)\(`), "***@$1("}, // a MySQL DSN
	{regexp.MustCompile(`(://[^\s?"']*\?)[^\s"']+`), "$1***"},
	{regexp.MustCompile(`(?i)\b(bearer|basic) [\w.~+/=-]{8,}`), "$1 ***"},
	{regexp.MustCompile(`(access key )"[^"]*"`), "$1***"},
	{regexp.MustCompile(`\(using password: (YES|NO)\)`), "(using password $1)"}, // MySQL's hint, which the next would hide
	{regexp.MustCompile(`(?i)(` + secretName + `(?:\\?["'])?\s*[:=]\s*|` + vagueName + `(?:\\?["']\s*:\s*|\s*=\s*|:))` + secretValue), "$1***"},
}

// Redact hides whatever looks like a credential. Connectors keep their own out of errors, but an
// error from user code, or one that quotes a message, may hold any.
func Redact(text string) string {
	cut := len(text) > maxSearched
	if cut {
		// Half of a URL would not be known for one.
		text = text[:strings.LastIndexAny(text[:maxSearched], " \t\n\"")+1]
	}
	for _, secret := range secrets {
		text = secret.pattern.ReplaceAllString(text, secret.with)
	}
	if cut || len(text) > maxText {
		text = text[:min(len(text), maxText)] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
