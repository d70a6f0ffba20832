package remoting

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func sample(encoding Encoding) *Command {
	return &Command{
		Encoding: encoding, Code: PullMessage, Version: Version, Opaque: -7, Flag: FlagResponse,
		Remark: "a \"quoted\"\nremark", Fields: Pairs("a", "é\x01\\", "topic", "orders"), Body: []byte("body"),
	}
}

func frameOf(length uint32, encoding Encoding, headerBytes uint32, rest string) []byte {
	frame := binary.BigEndian.AppendUint32(nil, length)
	return append(binary.BigEndian.AppendUint32(frame, uint32(encoding)<<24|headerBytes), rest...)
}

func headerOnly(encoding Encoding, header string) []byte {
	return frameOf(uint32(4+len(header)), encoding, uint32(len(header)), header)
}

func TestFramesSurviveAnyFragmentation(t *testing.T) {
	large, wide := sample(Binary), sample(JSON)
	large.Body, large.Remark = bytes.Repeat([]byte("0123456"), trustedBytes/2), strings.Repeat("r", 2*readBufferBytes)
	wide.Code = 200055
	commands := []*Command{sample(JSON), sample(Binary), large, wide}
	var stream []byte
	for _, c := range commands {
		stream = AppendFrame(stream, c)
	}
	for _, fragment := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader} {
		reader := NewReader(fragment(bytes.NewReader(stream)), new(Pool))
		var got Command
		for i, want := range commands {
			err := reader.Read(&got)
			got.Buffer = nil
			if err != nil || !reflect.DeepEqual(&got, want) {
				t.Fatalf("frame %d differs, with the error %v", i, err)
			}
		}
		if err := reader.Read(&got); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last frame: %v", err)
		}
	}
}

func TestBinaryLayout(t *testing.T) {
	got := AppendFrame(nil, &Command{Encoding: Binary, Code: 11, Version: 475, Opaque: -1, Fields: Pairs("k", "v", "empty", ""), Body: []byte("B")})
	want := "\x00\x00\x00\x22" + "\x01\x00\x00\x1d" + "\x00\x0b" + "\x09" + "\x01\xdb" + "\xff\xff\xff\xff" + "\x00\x00\x00\x00" +
		"\x00\x00\x00\x00" + "\x00\x00\x00\x08" + "\x00\x01k\x00\x00\x00\x01v" + "B"
	if string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	if wide := AppendFrame(nil, &Command{Encoding: Binary, Code: 200055}); Encoding(wide[4]) != JSON {
		t.Fatal("a code over 16 bits was sent in a binary header")
	}
}

func TestLyingFrames(t *testing.T) {
	fixed := strings.Repeat("\x00", 13)
	for name, c := range map[string]struct {
		frame []byte
		want  error
	}{
		"4 GiB":                    {frameOf(1<<32-1, JSON, 2, "{}"), ErrMalformed},
		"just over the limit":      {frameOf(MaxFrameBytes+1, JSON, 2, "{}"), ErrMalformed},
		"at the limit, and absent": {frameOf(MaxFrameBytes, JSON, 2, "{}"), io.ErrUnexpectedEOF},
		"shorter than its prefix":  {frameOf(3, JSON, 0, ""), ErrMalformed},
		"header beyond the frame":  {frameOf(6, JSON, 3, "{} "), ErrMalformed},
		"16 MiB header":            {frameOf(MaxFrameBytes, JSON, 1<<24-1, ""), ErrMalformed},
		"unknown encoding":         {headerOnly(2, "{}"), ErrMalformed},
		"another protocol":         {[]byte("HTTP/1.1 400 Bad Request\r\n"), ErrMalformed},
		"broken JSON":              {headerOnly(JSON, `{"code":`), ErrMalformed},
		"deep JSON":                {headerOnly(JSON, `{"x":`+strings.Repeat("[", 100_000)), ErrMalformed},
		"long remark":              {headerOnly(Binary, fixed+"\xff\xff\xff\xff"), ErrMalformed},
		"long fields":              {headerOnly(Binary, fixed+"\x00\x00\x00\x00\x7f\xff\xff\xff"), ErrMalformed},
		"long value":               {headerOnly(Binary, fixed+"\x00\x00\x00\x00\x00\x00\x00\x07\x00\x01k\xff\xff\xff\xff"), ErrMalformed},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := NewReader(bytes.NewReader(c.frame), new(Pool)).Read(new(Command))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || allocated > 4*trustedBytes {
			t.Errorf("%s: got %v after allocating %d bytes, want %v", name, err, allocated, c.want)
		}
	}
}

func TestFrameCutAnywhere(t *testing.T) {
	frame := AppendFrame(nil, sample(Binary))
	for n := 1; n < len(frame); n++ {
		if err := NewReader(bytes.NewReader(frame[:n]), nil).Read(new(Command)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", n, err)
		}
	}
}

func TestBufferSizes(t *testing.T) {
	sizes := map[int]int{}
	for n := 1; n <= trustedBytes; n++ {
		class, size := sizeClass(n)
		if known, ok := sizes[class]; class >= sizeClasses || size < n || size > max(512, n*5/4) || ok && known != size {
			t.Fatalf("%d bytes get class %d, of %d bytes", n, class, size)
		}
		sizes[class] = size
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(AppendFrame(nil, sample(JSON)))
	f.Add(AppendFrame(nil, sample(Binary)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var first, second Command
		if NewReader(bytes.NewReader(frame), nil).Read(&first) != nil {
			return
		}
		if err := NewReader(bytes.NewReader(AppendFrame(nil, &first)), nil).Read(&second); err != nil {
			t.Fatalf("%+v cannot be read back: %v", first, err)
		}
		if first.Code != second.Code || first.Opaque != second.Opaque || first.Flag != second.Flag || !bytes.Equal(first.Body, second.Body) {
			t.Fatalf("%+v was read back as %+v", first, second)
		}
	})
}

// Wherever both parsers accept a header, the fast one must agree with the standard library.
func FuzzPlainJSONHeader(f *testing.F) {
	f.Add(`{"code":0,"extFields":{"maxOffset":"9","minOffset":"0"},"flag":1,"language":"JAVA","opaque":-3,"remark":"FOUND","serializeTypeCurrentRPC":"JSON","version":513}`)
	f.Fuzz(func(t *testing.T, header string) {
		var fast, standard Command
		if !utf8.ValidString(header) || !parsePlainJSONHeader(header, &fast) || parseAnyJSONHeader(header, &standard) != nil {
			return
		}
		same := maps.Equal(fast.Fields.Map(), standard.Fields.Map())
		fast.Fields, standard.Fields = nil, nil
		if !same || !reflect.DeepEqual(fast, standard) {
			t.Fatalf("got %+v, want %+v; the fields are equal: %v", fast, standard, same)
		}
	})
}

func TestSignature(t *testing.T) {
	fields := Pairs("topic", "orders", "Zone", "z")
	c := &Command{Fields: slices.Clone(fields), Body: []byte("body")}
	unsigned := c.Fields
	NewSigner("alice", "secret", "token").Sign(c)
	// printf alicetokenzordersbody | openssl dgst -sha1 -hmac secret -binary | base64
	if got, want := c.Fields.Get(FieldSignature), "RTZnXtg7ImY7AY9NpVGEfj0bCrw="; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if !slices.Equal(unsigned, fields) {
		t.Fatal("signing changed the caller's fields")
	}
	if !Verify(c, "secret") || Verify(c, "other") {
		t.Fatal("Verify does not tell the right secret from a wrong one")
	}
}
