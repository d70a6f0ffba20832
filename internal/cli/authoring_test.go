package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestLintReportsEveryFile(t *testing.T) {
	isolate(t, "127.0.0.1:1")
	good, bad := boundedTotals(t), writeFile(t, "bad.yaml", "name: a\nsorce: {}\nsink: {stdout: {}}\n")
	start(t, "lint", good).want(0, "0 faults in 1 file")
	start(t, "lint", bad, good, "absent.yaml").want(exitUsage, `bad.yaml:2:1: the job has no key "sorce"; did you mean source?`, "absent.yaml:1:1: cannot read", "2 faults in 3 files")
	start(t, "run", bad).want(exitUsage, "bad.yaml:2:1: ")
	start(t, "lint").want(exitUsage, "one or more job files")

	var report settings.Report
	testkit.Must(t, yaml.Unmarshal([]byte(start(t, "lint", "--json", bad).want(exitUsage).stdout.String()), &report))
	if len(report) != 1 || report[0].File != bad || report[0].Line != 2 || report[0].Column != 1 {
		t.Errorf("got %+v", report)
	}
}

const routed = `name: routed
source: {simple: {endpoint: "127.0.0.1:1", topic: orders, group: routed}}
steps: {rate_limit: 0.001}
sink:
  - {name: tagged, when: $meta.tag == "a", steps: {map: {n: n, typo: nn}}, file: {path: out}}
  - {name: rest, otherwise: true, redis: {url: "redis://127.0.0.1:1", writes: {set: {key: n}}}}
`

func TestTryTouchesNothing(t *testing.T) {
	isolate(t, "127.0.0.1:1")
	sample := "\uFEFF" + `{"$meta":{"tag":"a"},"$body":"{\"n\":1}"}` + "\r\n\r\n" + `{"$meta":{},"$body_base64":"eyJuIjoyfQ=="}` + "\n" + `{"n":3}`
	for _, input := range []string{"-", writeFile(t, "a=b.jsonl", sample)} {
		feed(t, sample, "try", writeFile(t, "job.yaml", routed), "--input", input).want(0, "3 read, 0 late, 0 bad", "fields=[nn]",
			`{"sink":"tagged","row":{"n":1,"typo":null}}`, `{"sink":"rest","row":{"n":2}}`, `{"sink":"rest","row":{"n":3}}`)
	}
	feed(t, `{"shop":"a","status":"paid","cents":5,"ts":1700000001000}`, "try", boundedTotals(t), "--input", "-").want(0, `"cents":5,"orders":1}`)
	if left, _ := filepath.Glob("*"); len(left) != 3 {
		t.Errorf("the folder holds %v", left)
	}
	feed(t, `{"n":1}`+"\n{", "try", "job.yaml", "--input", "-").want(exitFailure, "line 2", "not valid JSON")
	feed(t, "{}", "try", "job.yaml", "--input", "-").want(exitFailure, `"rest"`, "n is missing or null, but key must be")
	withLetters := "name: a\nsource: {file: {path: in}}\nsink: {stdout: {}}\nbad_records: {dead_letters: {stdout: {}}}\n"
	feed(t, `{"$meta":{},"$body":"{"}`, "try", writeFile(t, "letters.yaml", withLetters), "--input", "-").want(0, `"body":"{",`)
	start(t, "try", "job.yaml").want(exitUsage, "give a sample")
	start(t, "try", "job.yaml", "--input", "absent.jsonl").want(exitFailure, "absent.jsonl")
	start(t, "init", "join.yaml", "--steps", "join").want(0)
	start(t, "try", "join.yaml", "--input", "a=b.jsonl").want(exitUsage, "--input payment=")
}

func compiledSchema(t *testing.T) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(start(t, "schema").want(0).stdout.String()))
	testkit.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testkit.Must(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	testkit.Must(t, err)
	return func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		testkit.Must(t, err)
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(data)))
		testkit.Must(t, err)
		return schema.Validate(value)
	}
}

func TestTheSchemaTakesTheExamplesAndRefusesFaults(t *testing.T) {
	validate := compiledSchema(t)
	paths, _ := filepath.Glob("../../examples/*/*.yaml")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		if err, isCustom := validate(string(text)), strings.Contains(path, "custom"); (err != nil) != isCustom {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, change := range [][2]string{{"topic:", "topik:"}, {"10s", "10"}, {"stop: latest", "stop: never"}, {"filter:", "set:"}, {"name: revenue", ""}} {
		if validate(strings.Replace(string(demoJob), change[0], change[1], 1)) == nil || len(paths) < 3 {
			t.Errorf("the schema takes %q for %q", change[1], change[0])
		}
	}
}

func TestInitWritesColumnsThatFitTheSample(t *testing.T) {
	broker := embedded(t, rocketmqtest.Config{}, 1)
	t.Setenv("ZONE", "Asia/Shanghai")
	messages := []string{
		`{"id":7,"amount":19.90,"paid_at":1700000001000,"buyer":{"city":"杭州","a: ${b}":[1]},"# no":true}`, "a log line",
		`[{"id":"8","amount":5,"paid_at":1700000002000,"day":"2026-01-02 10:00:00"}]`,
	}
	start(t, "init", "--topic", "orders").want(exitFailure, "has no messages", "cannot guess")
	for _, body := range messages {
		broker.Brokers()[0].Append("orders", 0, rocketmqtest.Message{Body: []byte(body)})
	}
	sample := writeFile(t, "sample.jsonl", messages[0]+"\n"+messages[2])
	for name, flags := range map[string][]string{"topic.yaml": {"--topic", "orders"}, "file.yaml": {"--input", sample, "--source", "file"}} {
		text := start(t, append([]string{"init"}, flags...)...).want(0, "id: bigint", "amount: decimal", "paid_at: timestamp", "field: paid_at", "zone: ${ZONE}").stdout.String()
		start(t, "try", writeFile(t, name, text), "--input", sample).wantLines(
			`{"id":7,"amount":19.90,"paid_at":"2023-11-15T06:13:21+08:00","buyer":{"a: ${b}":[1],"city":"杭州"},"# no":true}`,
			`{"id":8,"amount":5,"paid_at":"2023-11-15T06:13:22+08:00","day":"2026-01-02T10:00:00+08:00"}`)
	}
	start(t, "init", "csv.yaml", "--input", writeFile(t, "in.csv", "code;n;ok\n007;1;true\n8;;false\n")).want(0)
	start(t, "run", "csv.yaml").wantLines(`{"code":"007","n":1,"ok":true}`, `{"code":"8","n":null,"ok":false}`)
}

func TestEveryStarterIsASoundJob(t *testing.T) {
	isolate(t, "127.0.0.1:1")
	t.Setenv("PASSWORD", "secret")
	t.Setenv("TOKEN", "secret")
	validate := compiledSchema(t)
	for _, flag := range []string{"--source", "--steps", "--sink"} {
		choices := start(t, "__complete", "init", flag, "").want(0).lines()
		if len(choices) < 5 {
			t.Fatalf("%s completes to %v", flag, choices)
		}
		for _, choice := range choices[:len(choices)-1] { // the last line is for the shell
			text := start(t, "init", flag, choice).want(0).stdout.String()
			for _, text := range []string{text, strings.ReplaceAll(text, "   # ", "   ")} {
				start(t, "lint", writeFile(t, choice+".yaml", text)).want(0)
				testkit.Must(t, validate(text))
			}
		}
	}
	start(t, "init", "--sink", "postgress").want(exitUsage, "did you mean postgres?")
	start(t, "init", "pull.yaml").want(exitUsage, "pull.yaml exists")
	start(t, "init", "订单 v2.yaml").want(0)
	start(t, "lint", "订单 v2.yaml").want(0)
}
