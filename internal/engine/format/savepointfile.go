package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/sluice/sluice/internal/state"
)

// A savepoint's file is sealed. Its payload is pieces, each behind its length: a title, the savepoint in JSON, and then whole sections.
const savepointTitle = "savepoint"

// Write streams a savepoint's file.
func (p *Savepoint) Write(to io.Writer, sections Sections) error {
	sum := crc32.New(castagnoli)
	out := bufio.NewWriterSize(io.MultiWriter(to, sum), 256<<10) // Its first error sticks.
	piece := func(head, data []byte) error {
		_, _ = out.Write(append(binary.AppendUvarint(nil, uint64(len(head)+len(data))), head...))
		_, err := out.Write(data)
		return err
	}
	header, _ := json.Marshal(p) // it always encodes
	_, _ = out.Write(binary.BigEndian.AppendUint16([]byte(magic), formatVersion))
	_, _ = piece(nil, []byte(savepointTitle)), piece(nil, header)
	err := sections(func(s state.Section) error { return piece(s.Head(), s.Data) })
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		_, err = to.Write(sum.Sum(nil))
	}
	return err
}

// ErrNoSavepoint is the refusal of any other file.
var ErrNoSavepoint = errors.New("it is not a savepoint, or it was damaged or cut short; use a file that sluice savepoint wrote, copied byte for byte")

// BeginsAsSavepoint reads the first bytes of a file.
func BeginsAsSavepoint(file io.Reader) bool {
	head := make([]byte, len(magic))
	_, err := io.ReadFull(file, head)
	return err == nil && string(head) == magic
}

// ReadSavepoint reads the start of a file, and returns a way to read the rest once. Only the end of that shows the file to be whole.
func ReadSavepoint(from io.Reader) (*Savepoint, Sections, error) {
	in := &unsealer{from: bufio.NewReaderSize(from, 256<<10)}
	head := make([]byte, len(magic)+2)
	if _, err := io.ReadFull(in, head); err != nil || !bytes.HasPrefix(head, []byte(magic)) {
		return nil, nil, in.refusal()
	}
	if version := versionOf(head); version < 1 || version > formatVersion {
		if _, err := io.Copy(io.Discard, in); err != nil {
			return nil, nil, in.refusal()
		}
		return nil, nil, unknownVersion(version)
	}
	p := new(Savepoint)
	title, _ := in.piece()
	header, _ := in.piece()
	if string(title) != savepointTitle || json.Unmarshal(header, p) != nil || p.Job == nil || p.Job.check() != nil {
		return nil, nil, in.refusal()
	}
	p.Job.Format = versionOf(head)
	return p, in.sections, nil
}

// An unsealer reads all of a sealed stream but its checksum. It gives [io.EOF] only if that matches.
type unsealer struct {
	from *bufio.Reader
	sum  uint32
	// failure is that of the stream itself.
	failure error
}

func (u *unsealer) Read(into []byte) (int, error) {
	ahead, err := u.from.Peek(min(len(into)+crc32.Size, u.from.Size()))
	switch {
	case len(ahead) > crc32.Size:
		n := copy(into, ahead[:len(ahead)-crc32.Size])
		u.sum = crc32.Update(u.sum, castagnoli, into[:n])
		return u.from.Discard(n)
	case !errors.Is(err, io.EOF):
		u.failure = err
		return 0, err
	case len(ahead) < crc32.Size || binary.BigEndian.Uint32(ahead) != u.sum:
		return 0, ErrNoSavepoint
	}
	return 0, io.EOF
}

func (u *unsealer) ReadByte() (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(u, one[:])
	return one[0], err
}

func (u *unsealer) refusal() error {
	if u.failure != nil {
		return u.failure
	}
	return ErrNoSavepoint
}

// piece takes memory only as the bytes come, since a damaged length may be anything.
func (u *unsealer) piece() ([]byte, error) {
	size, err := binary.ReadUvarint(u)
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, min(size, state.MaxBlob)+bytes.MinRead))
	if size > math.MaxInt32 {
		return nil, ErrNoSavepoint
	} else if _, err := io.CopyN(data, u, int64(size)); err != nil {
		return nil, ErrNoSavepoint
	}
	return data.Bytes(), nil
}

func (u *unsealer) sections(visit func(state.Section) error) error {
	for {
		data, err := u.piece()
		if errors.Is(err, io.EOF) && u.failure == nil {
			return nil
		} else if err != nil {
			return u.refusal()
		}
		switch rest, err := state.EachSection(data, visit); {
		case len(rest) > 0 || errors.Is(err, state.ErrMalformed):
			return ErrNoSavepoint
		case err != nil:
			return err
		}
	}
}
