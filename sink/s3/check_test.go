package s3_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/s3"
)

func wantNoSecret(t *testing.T, text any) {
	t.Helper()
	if strings.Contains(fmt.Sprintf("%+v", text), s3lab.SecretKey) {
		t.Errorf("the secret is in %v", text)
	}
}

func TestDescribeNamesFaultsButNoSecret(t *testing.T) {
	const secret = s3lab.SecretKey
	for words, configs := range map[string][]s3.Config{
		"an endpoint such as": {
			{Endpoint: "https://me:" + secret + "@localhost"}, {Endpoint: "https://me:" + secret + "%zz@[localhost"}, {Endpoint: "https://me:" + secret},
			{Endpoint: "me:" + secret + "@localhost"}, {Endpoint: "https://localhost/?key=" + secret}, {Endpoint: "localhost:9000"},
		},
		"bare name":         {{}, {Bucket: "s3://me:" + secret + "@bucket"}, {Bucket: "bucket/folder"}},
		"a prefix such as":  {{Prefix: "a/../b"}, {Prefix: "a//b"}, {Prefix: "\xff"}, {Prefix: strings.Repeat("a", 256)}},
		"part of its":       {{SecretKey: secret}, {AccessKey: "a", SessionToken: secret}},
		"leave one out":     {{AccessKey: "a", SecretKey: secret, InstanceRole: true}},
		"an http endpoint":  {{Endpoint: "http://localhost", TLS: new(tls.Config)}},
		"at most 64 GiB":    {{RollBytes: 65 << 30}},
		"a time above zero": {{Timeout: -time.Second}, {RollAfter: -time.Second}},
	} {
		for _, config := range configs {
			_, err := newSink(config, "jsonl").Describe()
			testkit.WantError(t, err, words)
			wantNoSecret(t, err)
		}
	}
}

func TestCheckFindsAMissingBucketOrTemporaryFolder(t *testing.T) {
	r := newRig(t, startFake(t, nil))
	r.config.Bucket = "absent"
	filetest.WantPermanent(t, r.check(), "aws s3 mb s3://absent")
	t.Setenv("TMPDIR", t.TempDir()+"/absent")
	filetest.WantPermanent(t, r.check(), "TMPDIR")
}

func TestCheckFindsEachMissingRight(t *testing.T) {
	for _, denied := range []string{"PUT job-", "GET job-", "GET list-type", "GET uploads", "POST uploads", "DELETE uploadId", "POST delete"} {
		method, text, _ := strings.Cut(denied, " ")
		r := newRig(t, startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
			return r.Method == method && strings.Contains(r.URL.String(), text) && refuse(w, http.StatusForbidden, "AccessDenied")
		}))
		err := r.check()
		filetest.WantPermanent(t, err, "s3:PutObject", r.config.Bucket+"/some/out/*")
		wantNoSecret(t, err)
	}
}

func TestTheCertificateIsVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "NoSuchBucket") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	r := &rig{t: t, config: configFor(server.URL, "bucket")}
	filetest.WantPermanent(t, r.check(), "not trusted")
	r.config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	r.config.TLS.RootCAs.AddCert(server.Certificate())
	filetest.WantPermanent(t, r.check(), "does not exist")
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	file := withoutAWS(t)
	var asked atomic.Int64
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprintf(w, `{"AccessKeyId": "role", "SecretAccessKey": %q, "Token": "t", "Expiration": "2200-01-01T00:00:00Z"}`, s3lab.SecretKey)
	}))
	defer role.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.URL)
	var signed atomic.Value
	r := newRig(t, startFake(t, func(_ http.ResponseWriter, r *http.Request) bool {
		signed.Store(r.Header.Get("Authorization"))
		return false
	}))
	expect := func(key string) {
		t.Helper()
		task := r.start("jsonl")
		task.Feed(1, "a")
		task.Advance(false)
		if got := signed.Load().(string); !strings.Contains(got, "Credential="+key+"/") || (asked.Load() > 0) != (key == "role") {
			t.Errorf("want the key %s; got %q, and the role was asked for %d times", key, got, asked.Load())
		}
		wantNoSecret(t, string(task.Saved)+task.Log.String())
		r.config.Prefix += "x"
	}

	r.config.AccessKey, r.config.SecretKey = "", ""
	filetest.WantPermanent(t, r.check(), "AWS_ACCESS_KEY_ID")
	testkit.Must(t, os.WriteFile(file, []byte("[default]\n"+s3lab.SecretKey+"\n"), 0o600))
	filetest.WantPermanent(t, r.check(), "~/.aws")
	wantNoSecret(t, r.check())

	testkit.Must(t, os.WriteFile(file, []byte("[default]\naws_access_key_id = file\naws_secret_access_key = "+s3lab.SecretKey), 0o600))
	expect("file")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3lab.SecretKey)
	expect("variable")
	r.config.AccessKey, r.config.SecretKey = "setting", s3lab.SecretKey
	expect("setting")
	r.config.AccessKey, r.config.SecretKey, r.config.InstanceRole = "", "", true
	expect("role")
}
