package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

/** What the API server would reject, found before any request. Each check throws {@link InvalidException}. */
final class Checks {
    static final int MAX_HOLDER_CHARACTERS = 253;
    static final int MAX_NOTE_CHARACTERS = 1024;
    private static final int MAX_LOCK_NAME_BYTES = 512;
    private static final int MAX_KEY_BYTES = 253;
    private static final int MAX_ITEM_BYTES = 128;
    private static final int MAX_PERMITS = 1000;
    private static final long MAX_SEQUENCE = (1L << 53) - 1;

    private Checks() {}

    static String lockName(String name) {
        bytes("the lock name", name, MAX_LOCK_NAME_BYTES);
        require(name.chars().noneMatch(Character::isISOControl),
                "the lock name contains a control character: remove it from \"" + Text.brief(name, 64) + "\"");
        return name;
    }

    static String namespace(String what, String name) {
        require(Names.isNamespace(requireNonNull(name, what)),
                "bad " + what + " \"" + Text.brief(name, 64) + "\": write up to 63 lower-case letters, digits and '-'");
        return name;
    }

    static int permits(int permits) {
        require(permits >= 1 && permits <= MAX_PERMITS, "permits is " + permits + ": ask for 1 to " + MAX_PERMITS);
        return permits;
    }

    static long sequence(long number) {
        require(number >= 0 && number <= MAX_SEQUENCE, "sequence is " + number + ": write 0 to " + MAX_SEQUENCE);
        return number;
    }

    /** For a key of once, or a group of supersede. */
    static String key(String what, String text) {
        return bytes(what, text, MAX_KEY_BYTES);
    }

    static String item(String name) {
        bytes("the item's name", name, MAX_ITEM_BYTES);
        require(name.strip().equals(name) && name.chars().noneMatch(Character::isISOControl), "no item can be called \""
                + Text.brief(name, 64) + "\": write it with no control character and no space at either end");
        return name;
    }

    static String label(String what, String text, int most) {
        int length = Text.length(requireNonNull(text, what));
        require(length <= most, what + " has " + length + " characters: shorten it to at most " + most);
        return text;
    }

    /** For options that are each in order, and may not go together. */
    static void combination(Spec spec) {
        boolean isMutex = !spec.isShared() && spec.json().path("permits").asInt(1) == 1;
        require(!spec.has("once") || isMutex, "once needs a mutex: ask for one exclusive permit, or leave once out");
        require(!spec.has("rememberFor") || spec.has("once"),
                "rememberFor says how long a key of once is kept: name one with once");
        require(!spec.has("preempt") || spec.has("supersede"),
                "preempt revokes the holders of a group: name one with supersede");
        require(!spec.has("sequence") || spec.has("supersede"),
                "sequence orders the claims of a group: name one with supersede");
        require(!spec.has("item") || isMutex && !spec.has("once"),
                "a claim takes one item, exclusively: leave shared, permits and once out");
    }

    static void require(boolean holds, String otherwise) {
        if (!holds) throw new InvalidException(otherwise);
    }

    private static String bytes(String what, String text, int most) {
        String advice = ": write 1 to " + most + " bytes of text";
        int length = Text.bytes(requireNonNull(text, what));
        require(length > 0, what + " is empty, as from an unset variable" + advice);
        require(length <= most, what + " has " + length + " bytes" + advice);
        // Encoding would turn each such text into the same question mark.
        require(UTF_8.newEncoder().canEncode(text), what + " has half of a surrogate pair" + advice);
        return text;
    }
}
