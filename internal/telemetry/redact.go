package telemetry

import (
	"regexp"
	"strings"
)

// maxText bounds an error that quotes a large message.
const maxText = 2000

var secrets = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(://)[^\s/]*@`), "$1***@"},
	{regexp.MustCompile(`[^\s:"']+:\S*@(tcp|unix)\(`), "***@$1("}, // a MySQL DSN
	{regexp.MustCompile(`(://[^\s?"']*\?)[^\s"']+`), "$1***"},
	{regexp.MustCompile(`(?i)\b(bearer|basic) [\w.~+/=-]{8,}`), "$1 ***"},
	{regexp.MustCompile(`(access key )"[^"]*"`), "$1***"},
	{regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|signature|(?:api|access|secret|private)[_-]?key)(?:\\?"\s*:\s*|=))(?:\\"[^"]*"|"[^"]*"|'[^']*'|[^\s,;&]+)`), "$1***"},
}

// Redact hides whatever looks like a credential. Connectors keep their own out of errors, but an
// error from user code, or one that quotes a message, may hold any.
func Redact(text string) string {
	for _, secret := range secrets {
		text = secret.pattern.ReplaceAllString(text, secret.with)
	}
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
