package api

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxLockNameBytes = 512
	maxItemNameBytes = 128
	slugBytes        = 38
	hashBytes        = 12
	dnsWord          = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
)

var (
	objectName    = regexp.MustCompile(`^` + dnsWord + `(\.` + dnsWord + `)*$`)
	namespaceName = regexp.MustCompile(`^` + dnsWord + `$`)
	hashAtEnd     = regexp.MustCompile(`-[0-9a-f]{24}$`)
	slugWord      = regexp.MustCompile(`[A-Za-z0-9]+`)
)

// LockObjectName is the name of the DistributedLock for a claim's spec.lock. It is a stored format: never change it.
func LockObjectName(text string) string {
	if isObjectName(text) {
		return text
	}
	return HashedName(text, text)
}

func isObjectName(text string) bool { return len(text) <= 253 && objectName.MatchString(text) }

// HashedName is an object name of at most 63 bytes that reads like label and is unique to identity.
func HashedName(label, identity string) string {
	slug := strings.ToLower(strings.Join(slugWord.FindAllString(label, -1), "-"))
	slug = strings.TrimRight(slug[:min(len(slug), slugBytes)], "-")
	hash := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s-%x", cmp.Or(slug, "lock"), hash[:hashBytes])
}

// IsHashedFrom reports whether HashedName could have given this name for this label.
func IsHashedFrom(name, label string) bool {
	return hashAtEnd.MatchString(name) &&
		hashAtEnd.ReplaceAllString(name, "") == hashAtEnd.ReplaceAllString(HashedName(label, ""), "")
}

// CheckLockName also rejects bytes that are not UTF-8. JSON would replace them, and so merge different names.
func CheckLockName(text string) error {
	for _, c := range text {
		if unicode.IsControl(c) {
			return fmt.Errorf("the lock name contains the control character %q: remove it", c)
		}
	}
	switch {
	case text == "":
		return errors.New("the lock name is empty: write any text, such as db-migration")
	case len(text) > maxLockNameBytes:
		return fmt.Errorf("the lock name has %d bytes: shorten it to at most %d", len(text), maxLockNameBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("the lock name %q is not UTF-8: encode it, as in hex", text)
	}
	return nil
}

func CheckNamespace(name string) error {
	if len(name) > 63 || !namespaceName.MatchString(name) {
		return fmt.Errorf("bad namespace %q: write up to 63 lower-case letters, digits and '-'", name)
	}
	return nil
}

func CheckItemName(name string) error {
	advice := fmt.Sprintf("write 1 to %d bytes of text, with no control character and no space at either end",
		maxItemNameBytes)
	isPlain := utf8.ValidString(name) && strings.TrimSpace(name) == name && !strings.ContainsFunc(name, unicode.IsControl)
	switch {
	case name == "":
		return fmt.Errorf("the item's name is empty, as from an unset variable: %s", advice)
	case len(name) > maxItemNameBytes || !isPlain:
		return fmt.Errorf("no item can be called \"%s\": %s", Brief(name, 64), advice)
	}
	return nil
}

// CheckKey checks a key of once or a group of supersede. What says which, and example what to write.
func CheckKey(text, what, example string) error {
	advice := fmt.Sprintf("write 1 to %d bytes of text, such as %s", MaxKeyBytes, example)
	switch {
	case text == "":
		return fmt.Errorf("the %s is empty, as from an unset variable: %s", what, advice)
	case len(text) > MaxKeyBytes:
		return fmt.Errorf("the %s has %d bytes: %s", what, len(text), advice)
	case !utf8.ValidString(text):
		return fmt.Errorf("the %s is not UTF-8: %s", what, advice)
	}
	return nil
}
