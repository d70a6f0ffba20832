package job_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/pipelines/job"
)

func ExampleLoad() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "job.yaml")
	const text = `
name: paid
source:
  file: {path: "-"}
steps:
  - filter: cents >= ${LEAST}
sink:
  stdout: {}
`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		panic(err)
	}

	p, err := job.Load(path, job.Options{
		Stdin:     strings.NewReader(`{"shop":"tea","cents":300}` + "\n" + `{"shop":"cake","cents":450}`),
		LookupEnv: func(name string) (string, bool) { return "400", name == "LEAST" },
	})
	if err != nil {
		panic(err)
	}
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: {"shop":"cake","cents":450}
}
