package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

var indentation = regexp.MustCompile(`(?m)^\t+`)

func TestEveryGoSnippetStandsInCodeThatRuns(t *testing.T) {
	var code strings.Builder
	programs, _ := filepath.Glob("*_integration_test.go")
	for _, example := range []string{"custom", "pull", "push", "simple"} {
		programs = append(programs, "../../../../examples/"+example+"/main.go")
	}
	for _, path := range append(programs, "ownbinary/main.go") {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		code.Write(indentation.ReplaceAll(text, nil))
	}
	found := 0
	for _, page := range testkit.Pages(t) {
		for _, snippet := range testkit.Snippets(t, page, "go") {
			found++
			if !strings.Contains(code.String(), "\n"+indentation.ReplaceAllString(snippet, "")) {
				t.Errorf("no test of this package has these lines of %s:\n%s", page, snippet)
			}
		}
	}
	if found == 0 {
		t.Error("found no snippet")
	}
}
