//go:build integration

package interop

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/rocketmq"
)

// java runs testdata/Peer.java, which describes the commands and the lines.
func (r *rig) java(input []message, command string, args ...string) (output []message) {
	r.Helper()
	var stdin strings.Builder
	for _, m := range input {
		fields := []string{m.ID, m.Tag, strings.Join(m.Keys, " "), base64.StdEncoding.EncodeToString(m.Body)}
		for name, value := range m.Properties {
			fields = append(fields, name, value)
		}
		stdin.WriteString(strings.Join(fields, "\t") + "\n")
	}
	stdout, err := r.cluster.Java(r.ctx, "testdata/Peer.java", stdin.String(), append([]string{command, r.queue.Topic}, args...)...)
	r.must(err)
	for line := range strings.Lines(stdout) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) < 4 || len(fields)%2 != 0 {
			r.Fatalf("Java printed %.200q", line)
		}
		m := message{ID: fields[0], Tag: fields[1], Keys: strings.Fields(fields[2]), Properties: map[string]string{}}
		m.Body, err = base64.StdEncoding.DecodeString(fields[3])
		r.must(err)
		for pair := range slices.Chunk(fields[4:], 2) {
			m.Properties[pair[0]] = pair[1]
		}
		output = append(output, tidy(m))
	}
	return output
}

// onBothReleases uses each release's own Java client.
func onBothReleases(t *testing.T, test func(*rig)) {
	for name, options := range map[string]lab.Options{"v5": v5Lab, "v4": v4Lab} {
		t.Run(name, func(t *testing.T) { test(newRig(t, options)) })
	}
}

func TestWeReadJava(t *testing.T) {
	modes := []string{"PLAIN", "BATCH", "ZLIB", "LZ4", "ZSTD"}
	flags := []int32{0, 0, stored.FlagCompressed | stored.FlagZlib, stored.FlagCompressed | stored.FlagLZ4, stored.FlagCompressed | stored.FlagZstd}
	onBothReleases(t, func(r *rig) {
		want := slices.Repeat(samples(), len(modes))
		r.java(samples(), "send", modes...)
		got := r.consume(rocketmq.Filter{}, len(want))
		// The ids are those that Java reads, not those that it sent: a 5.3 broker gives each message of a batch the batch's id.
		read := r.java(nil, "read", "*")
		for i := range min(len(read), len(want)) {
			want[i].ID = read[i].ID
		}
		r.same(got, want)
		r.same(r.consume(rocketmq.Filter{Tags: "已付😀"}, len(modes)), withTag(want, "已付😀"))
		r.same(r.consume(rocketmq.Filter{SQL: "TAGS = 'paid'"}, 2*len(modes)), withTag(want, "paid"))
		for i := range want {
			mode := i / len(samples())
			if got := r.storedRecord(i).SysFlag; got != flags[mode] {
				r.Errorf("Java stored message %d with the flags %#x, so %s was not tested", i, got, modes[mode])
			}
		}
	})
}

func TestJavaReadsUs(t *testing.T) {
	onBothReleases(t, func(r *rig) {
		sent := r.produce(append(samples(), message{ID: "our-own-id", Body: []byte("named")}))
		r.same(r.java(nil, "read", "*", "paid"), slices.Concat(sent, withTag(sent, "paid")))
	})
}
