package collect

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

// writeRecord writes a record on one line, with its keys, numbers and escapes as the API sent them, less its secrets.
func writeRecord(w io.Writer, record json.RawMessage) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, record); err != nil {
		return err
	}
	line, err := dropSecretFields(compact.Bytes())
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, secrets.Redact(string(line))+"\n")
	return err
}

// dropSecretFields cuts the members named token and temp_clone_token, at any depth, out of compact JSON.
func dropSecretFields(record []byte) ([]byte, error) {
	var kept []byte
	keep := func(part []byte) {
		if bytes.HasSuffix(kept, []byte("{")) {
			part = bytes.TrimPrefix(part, []byte(",")) // left by a first member that was cut
		}
		kept = append(kept, part...)
	}
	decoder := json.NewDecoder(bytes.NewReader(record))
	decoder.UseNumber()
	var copied int64
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			keep(record[copied:])
			return kept, nil
		}
		if err != nil {
			return nil, err
		}
		isKey := bytes.HasPrefix(record[decoder.InputOffset():], []byte(":"))
		if isKey && (token == "token" || token == "temp_clone_token") {
			if err := decoder.Decode(new(json.RawMessage)); err != nil {
				return nil, err
			}
			keep(record[copied:start])
			copied = decoder.InputOffset()
		}
	}
}

// withField adds a last member to an object. Anything else is left for the analyzer to reject.
func withField[T any](record json.RawMessage, key string, value T) (json.RawMessage, error) {
	members, isObject := bytes.CutSuffix(record, []byte("}"))
	if !isObject {
		return record, nil
	}
	added, err := json.Marshal(map[string]T{key: value})
	if err != nil || len(bytes.TrimSpace(members)) == len("{") {
		return added, err
	}
	return bytes.Join([][]byte{members, added[len("{"):]}, []byte(",")), nil
}

// field returns a member of an object, or the zero value where there is none of that type.
func field[T any](record json.RawMessage, key string) T {
	var members map[string]json.RawMessage
	var value, zero T
	if json.Unmarshal(record, &members) != nil || json.Unmarshal(members[key], &value) != nil {
		return zero
	}
	return value
}
