package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;
import static java.util.Objects.requireNonNull;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A duration from 0s to 720h as Go writes it, or a TTL of "never". */
record Span(String text, long nanos) {
    static final Duration LONGEST = Duration.ofHours(720);
    static final Span ENDLESS = new Span("never", NEVER);
    static final Span DEFAULT_TTL = new Span("30s", 30 * SECOND);

    private static final Pattern PART = Pattern.compile("\\G(\\d+\\.?\\d*|\\.\\d+)(ns|us|\u00b5s|\u03bcs|ms|s|m|h)");

    /** Rounds up to whole milliseconds. {@code option} is for the message. */
    static Span of(String option, Duration length) {
        if (requireNonNull(length, option).isNegative() || length.compareTo(LONGEST) > 0) {
            throw new InvalidException(option + ": " + length + " is out of range: write 0s to 720h");
        }
        long ms = (length.toNanos() + MILLISECOND - 1) / MILLISECOND;
        String text = part(ms / 3_600_000, "h") + part(ms / 60_000 % 60, "m") + part(ms / 1000 % 60, "s")
                + part(ms % 1000, "ms");
        return new Span(ms == 0 ? "0s" : text, ms * MILLISECOND);
    }

    static Span ofTtl(Duration length) {
        Span ttl = of("ttl", length);
        if (ttl.nanos < SECOND) {
            throw new InvalidException("ttl: \"" + ttl + "\" is too short for a TTL: write at least 1s");
        }
        return ttl;
    }

    /** Null stays null. */
    static Span parse(String text) {
        if (text == null) return null;
        if (text.equals(ENDLESS.text)) return ENDLESS;
        String parts = text.startsWith("+") ? text.substring(1) : text;
        if (parts.equals("0")) return new Span(text, 0);
        BigDecimal nanos = BigDecimal.ZERO;
        int end = 0;
        for (Matcher part = PART.matcher(parts); part.find(); end = part.end()) {
            nanos = nanos.add(new BigDecimal(part.group(1)).multiply(BigDecimal.valueOf(unit(part.group(2)))));
        }
        if (end == 0 || end < parts.length() || nanos.compareTo(BigDecimal.valueOf(LONGEST.toNanos())) > 0) {
            throw new IllegalArgumentException("\"" + Text.brief(text, 64) + "\" is not a duration of at most 720h");
        }
        return new Span(text, nanos.longValue());
    }

    boolean outlasts(Span other) {
        return nanos > other.nanos;
    }

    @Override
    public String toString() {
        return text;
    }

    private static String part(long count, String unit) {
        return count == 0 ? "" : count + unit;
    }

    private static long unit(String name) {
        return switch (name) {
            case "h" -> 3600 * SECOND;
            case "m" -> 60 * SECOND;
            case "s" -> SECOND;
            case "ms" -> MILLISECOND;
            case "ns" -> 1;
            default -> 1000;
        };
    }
}
