package dev.dlock;

import static dev.dlock.Time.SECOND;

import io.fabric8.kubernetes.client.Config;
import java.net.http.HttpClient;

/** The connections to the API server, and what is known of them: whether they lead there, and how slow they are. */
final class Link {
    /** A new connection and one request on it take this many round trips. */
    private static final int ROUND_TRIPS = 3;
    private static final long MOST_SLACK = 12 * SECOND;
    /** New connections are costly, above all to a server that is slow because it is busy. */
    private static final long POOL_LIFE = 5 * SECOND;

    final Loop loop;
    final Settings settings;
    final Login login;
    /** A JDK client cannot drop its idle connections. It ends, with its thread, once it is garbage. */
    private HttpClient pool;
    private boolean hasPoolServed;
    private long poolDroppedAt;
    private boolean hasMetServer;
    private volatile long roundTrip;

    Link(Loop loop, Config config) {
        this.loop = loop;
        this.settings = new Settings(config);
        this.login = new Login(config);
    }

    HttpClient pool() {
        if (pool == null) pool = settings.connections.build();
        return pool;
    }

    boolean hasMetServer() {
        return hasMetServer;
    }

    /** What to add to a time-out that was chosen for a fast link. */
    long slack() {
        return Math.min(roundTrip * ROUND_TRIPS, MOST_SLACK);
    }

    void noteAnswer(HttpClient through, long took) {
        hasMetServer = true;
        hasPoolServed |= through == pool;
        roundTrip = took;
    }

    /** One connection has gone silent. Idle ones may lead to the same frozen server. */
    void suspectPool() {
        if (hasPoolServed && Loop.now() >= poolDroppedAt + POOL_LIFE) dropPool();
    }

    /** Requests that are under way go on. */
    void dropPool() {
        pool = null;
        hasPoolServed = false;
        poolDroppedAt = Loop.now();
    }
}
