package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.SECOND;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * The credential in use, and when it is replaced. A new one is fetched on a thread of its own, and no request waits for
 * that until the API server has refused the old one. Use it only on the loop.
 */
final class Login {
    /** How long before its expiry a credential is refreshed, on top of the time that it took to get. */
    private static final Duration LEAD = Duration.ofSeconds(60);
    /** The pause after a refresh that did not help. It doubles. */
    private static final long FIRST_PAUSE = 250 * MILLISECOND;
    private static final long LONGEST_PAUSE = 5 * SECOND;

    /** Its {@code toString} names it in messages. */
    interface Source {
        Credential fetch(boolean isFirst) throws Exception;
    }

    final Source source;
    private final Loop loop;
    private Credential current;
    private boolean isRefused;
    /** The one before, if that still worked, until the current one has been accepted. */
    private Credential fallback;
    private Instant refreshAt;
    /** How the last refresh failed, or null. */
    private String failure;
    /** It is zero once a request shows that the last refresh helped. */
    private long pause;
    private long refreshedAt;
    private CompletableFuture<Void> refresh = CompletableFuture.completedFuture(null);

    /** Gets the first credential, on the caller's thread. */
    Login(Loop loop, Source source) {
        this.loop = loop;
        this.source = source;
        Instant began = Instant.now();
        current = Settings.orExplain(() -> source.fetch(true));
        refreshAt = refreshTime(current.expires(), null, began);
    }

    /** The credential to send. If it will soon expire, a refresh begins. */
    Credential current() {
        if (Instant.now().isAfter(refreshAt)) beginRefresh();
        return current;
    }

    Identity identity() {
        return current.identity();
    }

    String failure() {
        return failure;
    }

    void noteAccepted(Credential accepted) {
        if (!current.provesTheSame(accepted)) return;
        isRefused = false;
        fallback = null;
        if (failure == null) pause = 0;
    }

    /** Tries to replace a credential that got a 401, and then runs the step whether or not there is another. */
    void replace(Credential refused, Runnable then) {
        if (current.provesTheSame(refused) && fallback != null) {
            current = fallback;
            fallback = null;
            failure = source + " gave new credentials that are refused too";
            refreshAt = Instant.MIN;
        }
        if (current.provesTheSame(refused)) {
            isRefused = true;
            beginRefresh();
            refresh.thenRun(then);
        } else {
            then.run();
        }
    }

    private void beginRefresh() {
        if (!refresh.isDone() || Loop.now() < refreshedAt + pause) return;
        Instant began = Instant.now();
        refresh = CompletableFuture.supplyAsync(() -> Settings.orExplain(() -> source.fetch(false)), Loop.BLOCKING)
                .handleAsync((fresh, cause) -> {
                    take(fresh, cause, began);
                    return null;
                }, loop::execute);
    }

    private void take(Credential fresh, Throwable cause, Instant began) {
        refreshedAt = Loop.now();
        pause = Time.clamp(2 * pause, FIRST_PAUSE, LONGEST_PAUSE);
        if (cause != null) {
            String words = Failures.words(cause);
            if (failure == null) Loop.LOG.log(Level.WARNING, "the old credentials stay in use: " + words);
            failure = words;
            return;
        }
        refreshAt = refreshTime(fresh.expires(), current.expires(), began);
        if (!fresh.provesTheSame(current)) {
            if (!isRefused) fallback = current;
            isRefused = false;
        }
        current = fresh;
        failure = null;
    }

    /** When to refresh a credential that was asked for at {@code began}, and has just come. */
    private static Instant refreshTime(Instant expires, Instant previous, Instant began) {
        Instant now = Instant.now();
        if (expires == null) return Instant.MAX;
        if (!expires.isAfter(now)) return now.plusNanos(LONGEST_PAUSE);
        // A plugin with a cache gives the same credential until that has expired.
        if (previous != null && !expires.isAfter(previous)) return expires;
        Duration halfway = Duration.between(now, expires).dividedBy(2);
        return expires.minus(Collections.min(List.of(LEAD.plus(Duration.between(began, now).abs()), halfway)));
    }
}
