package ingest

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/readahead"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// A compressed file may grow to the larger of these. Real logs grow 5 to 50 times.
const (
	MaxExpansion     = 500
	minUnpackedLimit = 256 << 20
)

// headSize is how much of a file's text is looked at to tell what it is.
const headSize = 64 << 10

var errExpansion = fmt.Errorf("it unpacks to over %d times its size, which is past the limit: unpack it first if it is real", MaxExpansion)

// rawFile hashes and counts a file's bytes as they are read, and tells its own errors from a decompressor's.
type rawFile struct {
	source   io.Reader
	hash     hash.Hash
	progress func(bytes int)
	err      error
}

func (r *rawFile) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.hash.Write(p[:n])
	r.progress(n)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// unpacker turns a file's bytes into its text. It is reused from file to file.
type unpacker struct {
	raw           rawFile
	packed, plain *bufio.Reader
	gzip          gzip.Reader
	zstd          *zstd.Decoder
	compressed    bool
	// ahead, if set, decompresses on another core.
	ahead io.ReadCloser
}

func newUnpacker(progress func(int)) *unpacker {
	return &unpacker{
		raw:    rawFile{hash: sha256.New(), progress: progress},
		packed: bufio.NewReaderSize(nil, headSize),
		plain:  bufio.NewReaderSize(nil, headSize),
	}
}

// open starts on a file. Call stop before anything else reads raw.
func (u *unpacker) open(source io.Reader, file File) (*bufio.Reader, error) {
	u.raw.source, u.raw.err, u.compressed = source, nil, true
	u.raw.hash.Reset()
	u.packed.Reset(&u.raw)
	var unpacked io.Reader
	var err error
	switch magic, _ := u.packed.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		unpacked, err = &u.gzip, u.gzip.Reset(u.packed)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		if u.zstd == nil {
			u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		}
		if err == nil {
			unpacked, err = u.zstd, u.zstd.Reset(u.packed)
		}
	default:
		u.compressed = false
	}
	if err != nil {
		return nil, fmt.Errorf("its compressed data is damaged or cut short: %w", err)
	}
	text := u.packed
	if u.compressed {
		if file.Ahead {
			u.ahead = readahead.NewReader(unpacked)
			unpacked = u.ahead
		}
		text = u.plain
		text.Reset(&limited{source: unpacked, left: max(minUnpackedLimit, file.Size*MaxExpansion)})
	}
	// The transformer copies every byte, so plain ASCII starts go around it.
	if first, _ := text.Peek(1); len(first) > 0 && first[0] >= 0xEF {
		text = bufio.NewReaderSize(Text(text), headSize)
	}
	// Spreadsheets on a Mac can end lines with a carriage return alone.
	if head, _ := text.Peek(headSize); bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 && !isBinary(head) {
		text = bufio.NewReaderSize(transform.NewReader(text, returnsToNewlines), headSize)
	}
	return text, nil
}

func (u *unpacker) stop() {
	if u.ahead != nil {
		_ = u.ahead.Close() // It has nothing of its own to close.
		u.ahead = nil
	}
}

var returnsToNewlines = runes.Map(func(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
})

// Text decodes a file that may start with a byte-order mark, UTF-16 included, into UTF-8.
func Text(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// limited fails past a number of bytes. It repeats its first error, which a peek would otherwise swallow.
type limited struct {
	source io.Reader
	left   int64
	err    error
}

func (l *limited) Read(p []byte) (n int, err error) {
	if l.err == nil {
		n, l.err = l.source.Read(p)
		if l.left -= int64(n); l.left < 0 {
			l.err = errExpansion
		}
	}
	return n, l.err
}
