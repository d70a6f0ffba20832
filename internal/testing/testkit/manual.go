package testkit

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Root returns the module's folder, for a test that is still in its own.
func Root(t testing.TB) string {
	folder, err := os.Getwd()
	Must(t, err)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatal("the test runs outside the module")
	return ""
}

// Pages lists the manual, by paths from [Root].
func Pages(t testing.TB) (pages []string) {
	for _, pattern := range []string{"README*.md", "examples/README.md", "docs/*.md", "docs/*/*.md"} {
		matches, err := fs.Glob(os.DirFS(Root(t)), pattern)
		Must(t, err)
		pages = append(pages, matches...)
	}
	return pages
}

// Snippets returns a page's code blocks in one language.
func Snippets(t testing.TB, page, language string) (snippets []string) {
	text, err := os.ReadFile(filepath.Join(Root(t), page))
	Must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		snippets = append(snippets, match[1])
	}
	return snippets
}
