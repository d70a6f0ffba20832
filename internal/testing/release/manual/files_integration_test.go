//go:build integration

package manual

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/sink/s3"
)

func TestTheFileSink(t *testing.T) {
	p, orders := jobOf(t, first)

	plain := file.JSONLines[Order](file.Config{Path: "out"})

	table := parquet.New( // or format.CSV(format.CSVConfig{}, ...)
		format.Field("id", func(o Order) string { return o.ID }),
		format.Field("cents", func(o Order) int64 { return o.Cents }))
	byDay := format.ByTime("date=2006-01-02", time.UTC, func(o Order) (time.Time, error) { return o.Placed, nil })
	pipelines.To(orders, "out", file.New(file.Config{Path: "out", Compression: format.Zstd}, table, byDay))

	testkit.Must(t, p.Run(t.Context()))
	type row struct {
		ID    string `parquet:"id"`
		Cents int64  `parquet:"cents"`
	}
	content := onlyFile(t, "out/date=2026-01-02/*.parquet")
	rows, err := parquetgo.Read[row](bytes.NewReader(content), int64(len(content)))
	testkit.Must(t, err)
	want(t, rows, []row{{"a", 1250}})

	p, orders = jobOf(t, first)
	pipelines.To(orders, "out", plain)
	testkit.Must(t, p.Run(t.Context()))
	want(t, string(onlyFile(t, "out/*.jsonl")), asJSON(t, first)+"\n")
}

func TestTheS3Sink(t *testing.T) {
	server, err := s3lab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	testkit.Must(t, server.Client.MakeBucket(t.Context(), "lake", minio.MakeBucketOptions{}))
	forward(t, "9000", strings.TrimPrefix(server.Endpoint, "http://"))
	t.Setenv("AWS_ACCESS_KEY_ID", s3lab.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3lab.SecretKey)
	t.Setenv("AWS_SESSION_TOKEN", "")
	t.Setenv("AWS_REGION", s3lab.Region)
	p, orders := jobOf(t, first)

	config := s3.Config{Bucket: "lake", Prefix: "orders", Compression: format.Gzip}
	config.Endpoint = "http://localhost:9000" // leave this out for Amazon S3
	byShop := format.ByField("shop", func(o Order) (string, error) { return o.Shop, nil })
	pipelines.To(orders, "out", s3.New(config, format.JSONLines[Order](), byShop))

	testkit.Must(t, p.Run(t.Context()))
	keys, err := server.Keys(t.Context(), "lake", "orders/shop=east/")
	if err != nil || len(keys) != 1 {
		t.Fatalf("got %v and %v, want one file", keys, err)
	}
	packed, err := server.Read(t.Context(), "lake", keys[0])
	testkit.Must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	lines, err := io.ReadAll(unpacked)
	testkit.Must(t, err)
	want(t, string(lines), asJSON(t, first)+"\n")
}
