package avrofile_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/codec/avro"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
	"github.com/sluice/sluice/source/file/avrofile"
)

// The files in testdata were written by fastavro 1.15. Each has five orders with every Avro type, in blocks of two.
type order struct {
	ID   int64  `avro:"id"`
	Shop string `avro:"shop"`
}

const marker = "0123456789abcdef"

func ExampleNew() {
	p := pipelines.New(pipelines.Config{Name: "convert", Store: memory.New()})
	orders := pipelines.From(p, "orders", avrofile.New(file.Config{Path: "testdata/snappy.avro"}, avro.New[order]))
	pipelines.To(orders, "out", stdout.New(codec.JSON[order]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// {"ID":1,"Shop":"tea"}
	// {"ID":2,"Shop":"tea"}
	// {"ID":3,"Shop":"tea"}
	// {"ID":4,"Shop":"tea"}
	// {"ID":5,"Shop":"tea"}
}

// A job prints the ids in one file. Its runs share their store and their output.
type job struct {
	config pipelines.Config
	path   string
	failAt int64
	out    testkit.Log
}

func newJob(t *testing.T) *job {
	return &job{config: pipelines.Config{Name: "test", Store: memory.New(), Logger: slog.New(slog.DiscardHandler)}, path: filepath.Join(t.TempDir(), "a.avro")}
}

func (j *job) run(t *testing.T, data []byte) error {
	testkit.Must(t, os.WriteFile(j.path, data, 0o600))
	p := pipelines.New(j.config)
	ids := operators.Map(pipelines.From(p, "in", avrofile.New(file.Config{Path: j.path}, avro.New[order])), "id", func(o order) (int64, error) {
		if o.ID == j.failAt {
			return 0, errors.New("unlucky")
		}
		return o.ID, nil
	})
	pipelines.To(ids, "out", stdout.NewWriter(&j.out, codec.JSON[int64]()))
	return p.Run(t.Context())
}

func (j *job) wantAll(t *testing.T) {
	t.Helper()
	if got := j.out.String(); got != "1\n2\n3\n4\n5\n" {
		t.Errorf("got %q", got)
	}
}

func sample(t *testing.T, compression string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", compression+".avro"))
	testkit.Must(t, err)
	return data
}

func replace(data []byte, old, with string) []byte {
	return bytes.Replace(data, []byte(old), []byte(with), 1)
}

func TestEveryCompressionIsRead(t *testing.T) {
	for _, compression := range []string{"null", "deflate", "snappy", "zstandard", "bzip2"} {
		j := newJob(t)
		testkit.Must(t, j.run(t, sample(t, compression)))
		j.wantAll(t)
	}
}

func TestAJobResumesWithinABlockIfWhatItReadIsTheSame(t *testing.T) {
	j, data := newJob(t), sample(t, "null")
	j.failAt = 4
	testkit.WantError(t, j.run(t, data), "a.avro, line 4: unlucky")
	j.failAt = 0
	testkit.WantError(t, j.run(t, replace(data, "tea", "pie")), "has changed before line 4")
	testkit.WantError(t, j.run(t, replace(data, `"shop"`, `"shed"`)), "has changed before line 4")
	testkit.Must(t, j.run(t, sample(t, "deflate")))
	j.wantAll(t)
}

func TestDamageStopsEvenAJobThatSkips(t *testing.T) {
	data, packed := sample(t, "null"), sample(t, "snappy")
	for want, damaged := range map[string][]byte{
		"the header: it is not an Avro container": []byte(`{"id":1}`),
		"the header: the file is cut short":       nil,
		`compressed with "nope"`:                  replace(data, "codec\x08null", "codec\x08nope"),
		"its schema is not valid":                 replace(data, `"long"`, `"lung"`),
		"record 5: the file is cut short":         data[:len(data)-1],
		"record 5: the file is damaged":           slices.Concat(data[:len(data)-1], []byte("x")),
		"record 1: the file is damaged":           replace(packed, "tea", "pie"),
		"record 1: its block does not fit":        replace(data, marker+"\x04", marker+"\x02"),
		"record 3: its block does not fit":        replace(data, marker+"\x04", marker+"\x06"),
		"record 1: a block has more than":         replace(data, marker+"\x04", marker+"\x04\xfe\xff\xff\xff\x7f"),
	} {
		j := newJob(t)
		j.config.SkipBadRecords = true
		testkit.WantError(t, j.run(t, damaged), want)
	}
}

func TestAFileThatIsCutAnywhereButBehindABlockIsRefused(t *testing.T) {
	data := sample(t, "null")
	for end := bytes.Index(data, []byte(marker)) - 20; end < len(data); end++ {
		err := newJob(t).run(t, data[:end])
		if whole := strings.HasSuffix(string(data[:end]), marker); whole != (err == nil) {
			t.Errorf("cut at %d: %v", end, err)
		}
	}
}
