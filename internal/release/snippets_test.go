package release

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit"
)

const mySink = "internal/release/testdata/mysink"

// Packages share these names, so a page gets the one that it is about.
var (
	usualPackages = []string{"sink/file", "sink/redis", "sink/http", "sink/postgres", mySink}
	pagePackages  = map[string]string{
		"file-source.md": module + "/source/file",
		"job-files.md":   module + "/pipelines/job/connectors/postgres",
		"monitoring.md":  "net/http",
	}
)

var goSnippet = regexp.MustCompile("(?ms)^```go\n(.*?)^```")

func TestTheManualsGoSnippetsCompile(t *testing.T) {
	paths := map[string]string{"os": "os", "time": "time", "testing": "testing"}
	for _, p := range publicPackages(t) {
		paths[p.Name] = p.ImportPath
	}
	for _, folder := range usualPackages {
		paths[path.Base(folder)] = module + "/" + folder
	}
	exports := map[string]string{}
	for _, p := range list(t, "-export", "-deps", "./...", "./"+mySink) {
		exports[p.ImportPath] = p.Export
	}
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	given, err := parser.ParseFile(files, "testdata/given.go", nil, 0)
	testkit.Must(t, err)

	checked := 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := filepath.Glob("../../" + pattern)
		testkit.Must(t, err)
		for _, page := range pages {
			for _, program := range programsOf(t, page, paths) {
				file, err := parser.ParseFile(files, page, program, 0)
				testkit.Must(t, err)
				config := types.Config{Importer: packages, Error: func(err error) {
					if !strings.Contains(err.Error(), "and not used") {
						t.Error(err)
					}
				}}
				_, _ = config.Check("snippet", files, []*ast.File{given, file}, nil)
				checked++
			}
		}
	}
	if checked == 0 {
		t.Error("found no snippet")
	}
}

// programsOf makes a file of each snippet, whose lines are numbered as on the page.
func programsOf(t *testing.T, page string, paths map[string]string) (programs []string) {
	content, err := os.ReadFile(page)
	testkit.Must(t, err)
	text := string(content)
	for _, at := range goSnippet.FindAllStringSubmatchIndex(text, -1) {
		snippet := text[at[2]:at[3]]
		var program strings.Builder
		program.WriteString("package snippet\n")
		for name, importPath := range paths {
			if own := pagePackages[filepath.Base(page)]; path.Base(own) == name {
				importPath = own
			}
			if strings.Contains(snippet, name+".") {
				fmt.Fprintf(&program, "import %q\n", importPath)
			}
		}
		code := fmt.Sprintf("//line %s:%d\n%s", filepath.Base(page), 1+strings.Count(text[:at[2]], "\n"), snippet)
		if !strings.HasPrefix(snippet, "func ") && !strings.HasPrefix(snippet, "type ") {
			code = "func _() {\n" + code + "}"
		}
		programs = append(programs, program.String()+code)
	}
	return programs
}
