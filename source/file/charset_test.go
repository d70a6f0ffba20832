package file_test

import (
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/source/file"
)

const teaInGBK = "\xb2\xe8"

func TestTextIsReadInItsCharset(t *testing.T) {
	inFolder(t, "a", "name\n"+teaInGBK+"\n\xb2\nend\n", "marked", "\uFEFF茶\n")
	j := newJob[string]()
	testkit.WantError(t, j.run(t, file.Lines(file.Config{Path: "a"}, codec.String())), "a, line 2: it is not UTF-8 text", "set charset")
	inGBK := file.Lines(file.Config{Path: "a", Charset: "GBK"}, codec.String())
	testkit.WantError(t, j.run(t, inGBK), "a, line 3: it is not GBK text")
	j.config.SkipBadRecords = true
	testkit.Must(t, j.run(t, inGBK))
	j.want(t, `"name"`, `"茶"`, `"end"`)

	j = newJob[string]()
	testkit.Must(t, j.run(t, file.Lines(file.Config{Path: "marked", Charset: "gbk"}, codec.String())))
	j.want(t, `"茶"`)

	rows := newJob[row]()
	testkit.WantError(t, rows.run(t, file.CSV[row](file.Config{Path: "a"})), "a, line 2: it is not UTF-8 text", "set charset")
	testkit.WantError(t, rows.run(t, file.CSV[row](file.Config{Path: "a", Charset: "gbk"})), "a, line 3: it is not gbk text")
	rows.want(t, `{"name":"茶"}`)
}

func TestBytesArePassedOnUnchecked(t *testing.T) {
	inFolder(t, "a", teaInGBK)
	j := newJob[[]byte]()
	testkit.Must(t, j.run(t, file.Lines(file.Config{Path: "a"}, codec.Bytes())))
	j.want(t, `"sug="`)
	testkit.Must(t, newJob[string]().run(t, file.Lines(file.Config{Path: "a", Charset: "binary"}, codec.String())))
}

func TestAnUnknownCharsetIsRefusedAtOnce(t *testing.T) {
	for _, name := range []string{"gkb", "iso-2022-kr"} {
		_, err := file.Lines(file.Config{Path: "a", Charset: name}, codec.String()).Describe()
		testkit.WantError(t, err, name, "is not known")
		_, err = file.CSV[row](file.Config{Path: "a", Charset: name}).Describe()
		testkit.WantError(t, err, name, "is not known")
	}
}
