package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.Base64;
import java.util.Objects;

/**
 * What proves who the client is.
 *
 * @param authorization the value of that header, or null
 * @param expires null if only a 401 will tell
 */
record Credential(String authorization, Identity identity, Instant expires) {
    static String bearer(String token) {
        String bare = token == null ? "" : token.strip();
        if (bare.isEmpty()) throw missing("the token is empty");
        if (bare.chars().anyMatch(c -> c < ' ' || c > '~')) throw missing("the token has a forbidden character");
        return "Bearer " + bare;
    }

    static String basic(String user, String password) {
        return "Basic " + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8));
    }

    static DlockException missing(String why) {
        return new Problem(Problem.Kind.UNAUTHENTICATED, "cannot log in: " + why).toException();
    }

    boolean provesTheSame(Credential other) {
        return Objects.equals(authorization, other.authorization) && identity.isSameAs(other.identity);
    }

    @Override
    public String toString() {
        return "a credential";
    }
}
