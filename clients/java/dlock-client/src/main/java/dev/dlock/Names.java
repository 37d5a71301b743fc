package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** From the text that names a lock to object names. These mappings are stored formats: never change them. */
final class Names {
    private static final int SLUG_BYTES = 38;
    private static final int HASH_BYTES = 12;
    private static final Pattern DNS_WORD = Pattern.compile("[a-z0-9]([-a-z0-9]*[a-z0-9])?");
    private static final Pattern NOT_A_WORD = Pattern.compile("[^a-zA-Z0-9]+");

    private Names() {}

    /** The name of the DistributedLock for a claim's {@code spec.lock}. */
    static String lockObject(String text) {
        return isObject(text) ? text : hashed(text, text);
    }

    static boolean isObject(String text) {
        return text.length() <= 253 && Stream.of(text.split("\\.", -1)).allMatch(Names::isDnsWord);
    }

    /** A valid object name of at most 63 bytes that reads like {@code label} and is unique to {@code identity}. */
    static String hashed(String label, String identity) {
        String words = NOT_A_WORD.matcher(label).replaceAll(" ").strip().toLowerCase(Locale.ROOT);
        String slug = Text.first(words, SLUG_BYTES).strip().replace(' ', '-');
        try {
            byte[] hash = MessageDigest.getInstance("SHA-256").digest(identity.getBytes(UTF_8));
            return (slug.isEmpty() ? "lock" : slug) + "-" + HexFormat.of().formatHex(hash, 0, HASH_BYTES);
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** Whether {@link #hashed} could have given this name for this label. */
    static boolean isHashedFrom(String name, String label) {
        return name.matches(hashed(label, "").replaceFirst(".{24}$", "[0-9a-f]{24}"));
    }

    static boolean isNamespace(String text) {
        return text.length() <= 63 && isDnsWord(text);
    }

    private static boolean isDnsWord(String word) {
        return DNS_WORD.matcher(word).matches();
    }
}
