package stream

import (
	"strings"
	"unicode/utf8"
)

// cursor turns the parser's lines and columns, which count characters, into
// offsets. It only moves forward, so a whole document costs one pass.
type cursor struct {
	text                 string
	offset, line, column int
}

func (c *cursor) seek(line, column int) int {
	for c.offset < len(c.text) && (c.line < line || (c.line == line && c.column < column)) {
		if c.line < line { // Only a line's end matters here.
			rest := c.text[c.offset:]
			plain := 0
			for plain < len(rest)-1 && rest[plain] >= ' ' && rest[plain] < utf8.RuneSelf {
				plain++
			}
			c.offset, c.column = c.offset+plain, c.column+plain
		}
		r, size := rune(c.text[c.offset]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(c.text[c.offset:])
		}
		c.offset += size
		c.column++
		switch r {
		case '\r', '\n', '\u0085', '\u2028', '\u2029':
			if rest := c.text[c.offset-size:]; !strings.HasPrefix(rest, "\r\n") && !strings.HasPrefix(rest, doubledCRLF) {
				c.line, c.column = c.line+1, 0
			}
		}
	}
	return c.offset
}
