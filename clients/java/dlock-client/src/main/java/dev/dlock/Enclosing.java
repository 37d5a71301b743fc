package dev.dlock;

import java.util.List;
import java.util.stream.Stream;

/** The holds that stay around a claim while it waits: those in DLOCK_CLAIM, and the earlier ones of its request. */
final class Enclosing {
    /** Outermost first. */
    static final List<String> NAMES =
            Stream.of(System.getenv().getOrDefault("DLOCK_CLAIM", "").split("\\s+")).filter(Names::isObject).toList();
    private static final int MOST = 32;

    private Enclosing() {}

    /** The spec of a claim that is filed while these claims of the same request are held. */
    static Spec around(Spec spec, List<Claim> earlier) {
        List<String> names = Stream.concat(NAMES.stream(), earlier.stream().map(claim -> claim.name)).toList();
        // Its first queued claim stands for the request. With no number, a later one would pass for newer than it is.
        var first = earlier.stream().filter(it -> it.spec.has("supersede") && !it.spec.has("reenters")).findFirst();
        return spec.with(json -> {
            names.stream().skip(Math.max(0, names.size() - MOST)).forEach(it -> json.withArray("enclosing").add(it));
            first.ifPresent(claim -> {
                json.put("follows", claim.name);
                if (claim.spec.text("supersede").equals(spec.text("supersede"))) {
                    json.remove(spec.has("sequence") ? List.of("preempt") : List.of("supersede", "preempt"));
                }
            });
        });
    }
}
