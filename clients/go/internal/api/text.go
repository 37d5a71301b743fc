package api

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable writes each character that could steer a terminal as an escape, such as \u{1b}.
func Printable(text string) string {
	var shown strings.Builder
	for _, c := range text {
		switch {
		case c == '\t':
			shown.WriteString(`\t`)
		case c == '\r':
			shown.WriteString(`\r`)
		case c == '\n':
			shown.WriteString(`\n`)
		case unicode.IsControl(c), '\u2028' <= c && c <= '\u202e', '\u2066' <= c && c <= '\u2069':
			fmt.Fprintf(&shown, `\u{%x}`, c)
		default:
			shown.WriteRune(c)
		}
	}
	return shown.String()
}

// FirstChars cuts the text to at most this many characters.
func FirstChars(text string, count int) string {
	chars := []rune(text)
	return string(chars[:min(len(chars), count)])
}

// Brief is Printable, cut to this many characters with a mark where something is missing.
func Brief(text string, count int) string {
	shown := Printable(text)
	if cut := FirstChars(shown, count); cut != shown {
		return cut + "…"
	}
	return shown
}
