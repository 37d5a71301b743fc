package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.DateTimeException;
import java.time.Instant;

/** Users' text on its way into a claim, a message or a log. */
final class Text {
    private Text() {}

    /** Escapes each character that could steer a terminal, or break or reorder a line. */
    static String printable(String text) {
        var shown = new StringBuilder(text.length());
        for (char c : text.toCharArray()) {
            if (!steersTerminal(c)) {
                shown.append(c);
                continue;
            }
            shown.append('\\').append(switch (c) {
                case '\t' -> "t";
                case '\r' -> "r";
                case '\n' -> "n";
                default -> "u{" + Integer.toHexString(c) + "}";
            });
        }
        return shown.toString();
    }

    /** Printable, and cut short if it is long. */
    static String brief(String text, int characters) {
        String shown = printable(text);
        return length(shown) > characters ? first(shown, characters) + "\u2026" : shown;
    }

    static String first(String text, int characters) {
        return length(text) > characters ? text.substring(0, text.offsetByCodePoints(0, characters)) : text;
    }

    /** In characters, as the API server counts them. */
    static int length(String text) {
        return text.codePointCount(0, text.length());
    }

    static int bytes(String text) {
        return text.getBytes(UTF_8).length;
    }

    /** Null unless the text is a time in the form of RFC 3339. */
    static Instant instant(String text) {
        try {
            return Instant.parse(text);
        } catch (DateTimeException otherWords) {
            return null;
        }
    }

    private static boolean steersTerminal(char c) {
        return Character.isISOControl(c) || c >= 0x2028 && c <= 0x202e || c >= 0x2066 && c <= 0x2069;
    }
}
