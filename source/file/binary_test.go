package file_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/source/file"
)

func prefixed(records ...string) string {
	var data []byte
	for _, record := range records {
		data = append(binary.AppendUvarint(data, uint64(len(record))), record...)
	}
	return string(data)
}

func TestPrefixedRecordsMayHoldAnything(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	data := prefixed("a\r\n", "", long)
	inFolder(t, "a", data, "empty", "")
	j, piped := newJob[string](), new(job[string])
	testkit.Must(t, j.run(t, file.Prefixed(file.Config{Path: "*"}, codec.String())))
	testkit.Must(t, piped.run(t, file.Prefixed(file.Config{Path: "-", Stdin: strings.NewReader(data)}, codec.String())))
	j.want(t, `"a\r\n"`, `""`, `"`+long+`"`)
	piped.want(t, `"a\r\n"`, `""`, `"`+long+`"`)
}

func TestPrefixedRecordsResumeAsLinesDo(t *testing.T) {
	inFolder(t, "a", prefixed("1", "23", "oops"))
	j, from := newJob[int](), file.Prefixed(file.Config{Path: "a"}, codec.JSON[int]())
	testkit.WantError(t, j.run(t, from), "a, line 3: not valid JSON")
	write(t, "a", prefixed("12", "3", "4"))
	testkit.WantError(t, j.run(t, from), "a has changed before line 3")
	write(t, "a", prefixed("1", "23", "4"))
	testkit.Must(t, j.run(t, from))
	j.want(t, "1", "23", "4")
}

func TestADamagedLengthStopsEvenAJobThatSkips(t *testing.T) {
	for rest, want := range map[string]string{
		"\x02": "the file ends within it", "\x80": "the file ends within it", "\x021": "the file ends within it",
		"\x7f1": "it claims 127 bytes, and the limit is 100", strings.Repeat("\xff", 11): "overflows",
	} {
		inFolder(t, "a", prefixed("1")+rest)
		j, from := newJob[int](), file.Prefixed(file.Config{Path: "a", MaxLineBytes: 100}, codec.JSON[int]())
		j.config.SkipBadRecords = true
		testkit.WantError(t, j.run(t, from), "a, record 2: ", want)
		write(t, "a", prefixed("1", "2"))
		testkit.Must(t, j.run(t, from))
		j.want(t, "1", "2")
	}
	_, err := file.Prefixed(file.Config{Path: "a", Charset: "gbk"}, codec.String()).Describe()
	testkit.WantError(t, err, "a charset applies only")
}
