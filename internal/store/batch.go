package store

import (
	"bufio"
	"errors"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// batchRows is DuckDB's row group size, so that each staged file becomes one row group.
const batchRows = 122_880

// batch holds events as columns, laid out as Arrow wants them so that staging copies nothing.
type batch struct {
	time, key, record, span                    numbers[int64]
	kind, a2a, actor, call, input, part, extra numbers[int32]
	id                                         blobs
	args, session, task, detail                texts
}

// column is a batch's column. One that holds only its default is not staged.
type column interface {
	data(rows int) arrow.ArrayData
	reset()
}

type numbers[T int32 | int64] struct{ values []T }

func (c *numbers[T]) add(value T) { c.values = append(room(c.values, 1), value) }

// room doubles a full slice. append grows a large one by a quarter, and would copy a batch several times over.
func room[T any](values []T, n int) []T {
	if len(values)+n > cap(values) {
		return slices.Grow(values, max(len(values), n, 1024))
	}
	return values
}

// set adds a value to a column in which most rows are zero.
func (c *numbers[T]) set(row int, value T) {
	if value != 0 {
		c.values = append(append(c.values, make([]T, row-len(c.values))...), value)
	}
}

func (c *numbers[T]) reset() { c.values = c.values[:0] }

func (c *numbers[T]) data(rows int) arrow.ArrayData {
	if len(c.values) == 0 {
		return nil
	}
	c.values = append(c.values, make([]T, rows-len(c.values))...)
	return array.NewData(arrow.GetDataType[T](), rows, []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(c.values))}, nil, 0, 0)
}

type texts struct {
	starts []int32
	bytes  []byte
}

func (c *texts) pad(rows int) {
	for len(c.starts) < rows {
		c.starts = append(room(c.starts, 1), int32(len(c.bytes)))
	}
}

func (c *texts) set(row int, text string) {
	if text != "" {
		c.pad(row + 1)
		c.bytes = append(room(c.bytes, len(text)), text...)
	}
}

func (c *texts) reset() { c.starts, c.bytes = c.starts[:0], c.bytes[:0] }

// blobs are texts that DuckDB need not check for UTF-8.
type blobs struct{ texts }

func (c *blobs) data(rows int) arrow.ArrayData { return c.as(arrow.BinaryTypes.Binary, rows) }

func (c *texts) data(rows int) arrow.ArrayData { return c.as(arrow.BinaryTypes.String, rows) }

func (c *texts) as(kind arrow.DataType, rows int) arrow.ArrayData {
	if len(c.starts) == 0 {
		return nil
	}
	c.pad(rows + 1)
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(c.starts)), memory.NewBufferBytes(c.bytes)}
	return array.NewData(kind, rows, buffers, nil, 0, 0)
}

// stagedColumn is a column's name in a staged file, and its value where a file leaves it out.
type stagedColumn struct{ name, absent string }

const noText = "NULL::VARCHAR"

var stagedColumns = []stagedColumn{
	{"time", ""}, {"key", ""}, {"record", ""}, {"actor", ""}, {"call", ""}, {"input", ""},
	{"span", "0"}, {"kind", "0"}, {"a2a", "0"}, {"part", "0"}, {"extra", "0"},
	{"event_id", "''::BLOB"}, {"args", noText}, {"session", noText}, {"task", noText}, {"detail", noText},
}

// columns are in the order of stagedColumns.
func (b *batch) columns() []column {
	return []column{
		&b.time, &b.key, &b.record, &b.actor, &b.call, &b.input,
		&b.span, &b.kind, &b.a2a, &b.part, &b.extra,
		&b.id, &b.args, &b.session, &b.task, &b.detail,
	}
}

func (b *batch) rows() int { return len(b.time.values) }

func (b *batch) full() bool {
	return b.rows() >= batchRows || len(b.id.bytes)+len(b.args.bytes)+len(b.session.bytes)+len(b.task.bytes)+len(b.detail.bytes) > 32<<20
}

// stage writes the batch as a Parquet file, empties it, and returns the names of the columns written.
func (b *batch) stage(path string) ([]string, error) {
	var (
		names  []string
		fields []arrow.Field
		arrays []arrow.Array
	)
	rows := b.rows()
	for i, c := range b.columns() {
		defer c.reset()
		if data := c.data(rows); data != nil {
			names = append(names, stagedColumns[i].name)
			fields = append(fields, arrow.Field{Name: stagedColumns[i].name, Type: data.DataType()})
			arrays = append(arrays, array.MakeFromData(data))
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	// The file is read once, at once: compressing or encoding it would only cost time. Small pages reuse their buffers.
	layout, out := arrow.NewSchema(fields, nil), bufio.NewWriterSize(file, 64<<10)
	plain := parquet.NewWriterProperties(parquet.WithDictionaryDefault(false), parquet.WithStats(false), parquet.WithDataPageSize(64<<10))
	writer, err := pqarrow.NewFileWriter(layout, out, plain, pqarrow.DefaultWriterProps())
	if err == nil {
		err = errors.Join(writer.Write(array.NewRecordBatch(layout, arrays, int64(rows))), writer.Close(), out.Flush())
	}
	return names, errors.Join(err, file.Close())
}
