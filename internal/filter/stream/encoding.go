package stream

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

// decodeText returns an input as UTF-8. Windows PowerShell's > writes UTF-16.
func decodeText(in Input) (string, error) {
	if !bytes.HasPrefix(in.Data, []byte{0xFF, 0xFE}) && !bytes.HasPrefix(in.Data, []byte{0xFE, 0xFF}) {
		return string(in.Data), nil
	}
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(in.Data)
	if err != nil || len(in.Data)%2 != 0 {
		return "", &Error{Place: Place{File: in.Name}, Problem: "the input starts as UTF-16 but is cut short or damaged; save it again, as UTF-8"}
	}
	return string(text), nil
}
