package release

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

const module = "github.com/sluice/sluice"

// A listed package is one that go list describes.
type listed struct {
	ImportPath, Name, Dir, Doc, Export string
	Imports                            []string
}

func folderOf(importPath string) (folder string, ours bool) {
	return strings.CutPrefix(importPath, module+"/")
}

func (p listed) isPublic() bool {
	folder, ours := folderOf(p.ImportPath)
	return ours && p.Name != "main" && !slices.Contains(strings.Split(folder, "/"), "internal")
}

func list(t *testing.T, args ...string) (packages []listed) {
	command := exec.CommandContext(t.Context(), "go", append([]string{"list", "-json"}, args...)...)
	command.Dir, command.Stderr = "../../..", os.Stderr
	output, err := command.Output()
	testkit.Must(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		testkit.Must(t, decoder.Decode(&p))
		// The test cache knows only of what this process reads.
		_, err := os.ReadDir(p.Dir)
		testkit.Must(t, err)
		packages = append(packages, p)
	}
	return packages
}

func publicPackages(t *testing.T) []listed {
	return slices.DeleteFunc(list(t, "./..."), func(p listed) bool { return !p.isPublic() })
}

func TestEveryPublicPackageAndInternalFolderHasAComment(t *testing.T) {
	folders, err := filepath.Glob("../../*")
	testkit.Must(t, err)
	for i, folder := range folders {
		folders[i] = "./internal/" + filepath.Base(folder)
	}
	for _, p := range append(publicPackages(t), list(t, folders...)...) {
		if !strings.HasPrefix(p.Doc, "Package "+p.Name+" ") {
			t.Errorf("%s has no package comment", p.ImportPath)
		}
	}
}

// layers gives the row of each folder in the manual's table.
func layers(t *testing.T) map[string]int {
	page, err := os.ReadFile("../../../docs/architecture.md")
	testkit.Must(t, err)
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(string(page), -1) {
		for _, name := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cell, -1) {
			rows[name[1]] = row
			_, err := os.Stat(filepath.Join("../../..", name[1]))
			testkit.Must(t, err)
		}
	}
	return rows
}

func TestImportsPointDownTheManualsTable(t *testing.T) {
	rows := layers(t)
	rowOf := func(folder string) int {
		for at := folder; at != "."; at = filepath.ToSlash(filepath.Dir(at)) {
			if row, found := rows[at]; found {
				return row
			}
		}
		t.Fatalf("the table in docs/architecture.md lacks %s", folder)
		return 0
	}
	for _, p := range list(t, "-tags", "integration", "./...") {
		from, _ := folderOf(p.ImportPath)
		row := rowOf(from)
		for _, path := range p.Imports {
			if to, ours := folderOf(path); ours && rowOf(to) < row {
				t.Errorf("%s imports %s, which is above it", from, to)
			}
		}
	}
}

func TestTheEngineKnowsNoConnector(t *testing.T) {
	connector := regexp.MustCompile(`^(rocketmq|(source|sink|checkpoint)/)`)
	for _, p := range list(t, "-deps", "./internal/engine") {
		if folder, ours := folderOf(p.ImportPath); ours && connector.MatchString(folder) {
			t.Errorf("it depends on %s", folder)
		}
	}
}

func TestAPullJobAndItsTestsLinkNoGRPC(t *testing.T) {
	for _, p := range list(t, "-deps", "./examples/totals", "./rocketmq/rocketmqtest", "./pipelines/pipelinetest", "./pipelines/job/cli") {
		if p.ImportPath == "google.golang.org/grpc" {
			t.Error("it does")
		}
	}
}

func TestOnlyAProgramThatAsksForS3LinksIt(t *testing.T) {
	for _, p := range list(t, "-deps", "./examples/totals", "./examples/custom", "./checkpoint/redis", "./pipelines/job/cli") {
		if strings.HasPrefix(p.ImportPath, "github.com/minio/minio-go") {
			t.Fatalf("one links %s", p.ImportPath)
		}
	}
}
