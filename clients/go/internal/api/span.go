package api

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Never is the length of a TTL that does not expire, and the time of a timer that is not set.
const Never = time.Duration(math.MaxInt64)

const (
	shortestTTL = time.Second
	longestSpan = 720 * time.Hour
)

// Span is a duration from 0s to 720h, with its text as it was typed. The zero value is an absent field.
type Span struct {
	Text   string
	Length time.Duration
}

// TTL is a Span of at least 1s, or NoExpiry.
type TTL struct{ Span }

var (
	NoExpiry   = TTL{Span{"never", Never}}
	defaultTTL = TTL{Span{"30s", 30 * time.Second}}
)

// NewSpan rounds up to whole milliseconds, and writes 10m rather than 600s.
func NewSpan(length time.Duration) (Span, error) {
	if err := checkLength(length.String(), length); err != nil {
		return Span{}, err
	}
	length = (length + time.Millisecond - 1).Truncate(time.Millisecond)
	text, left := "", length
	for _, unit := range []Span{{"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if left >= unit.Length {
			text += fmt.Sprintf("%d%s", left/unit.Length, unit.Text)
			left %= unit.Length
		}
	}
	return Span{cmp.Or(text, "0s"), length}, nil
}

func NewTTL(length time.Duration) (TTL, error) {
	span, err := NewSpan(length)
	if err == nil && span.Length < shortestTTL {
		return TTL{}, fmt.Errorf("%q is too short for a TTL: write at least 1s", length)
	}
	return TTL{span}, err
}

func checkLength(text string, length time.Duration) error {
	switch {
	case length < 0:
		return fmt.Errorf("%q is negative: write at least 0s", text)
	case length > longestSpan:
		return fmt.Errorf("%q is too long: write at most 720h", text)
	}
	return nil
}

func (s Span) IsSet() bool { return s.Text != "" }

// Or gives its length, or the fallback if it is absent.
func (s Span) Or(fallback time.Duration) time.Duration {
	if s.IsSet() {
		return s.Length
	}
	return fallback
}

func (s Span) MarshalText() ([]byte, error) { return []byte(s.Text), nil }

func (s *Span) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	*s = Span{string(text), length}
	return cmp.Or(err, checkLength(s.Text, length))
}

func (t *TTL) UnmarshalText(text []byte) error {
	if string(text) == NoExpiry.Text {
		*t = NoExpiry
		return nil
	}
	return t.Span.UnmarshalText(text)
}

// Outlasts counts an absent TTL as the shortest.
func (t TTL) Outlasts(other TTL) bool { return t.Length > other.Length }
