package dev.dlock;

import static dev.dlock.Time.SECOND;

import io.netty.handler.codec.http.HttpHeaders;
import java.util.ArrayDeque;
import java.util.Deque;

/** The connections to the API server, and what is known of them: whether they lead there, and how slow they are. */
final class Link {
    /** A new connection and one request on it take this many round trips. */
    private static final int ROUND_TRIPS = 3;
    private static final long MOST_SLACK = 12 * SECOND;
    /** New connections are costly, above all to a server that is slow because it is busy. */
    private static final long POOL_LIFE = 5 * SECOND;

    final Loop loop;
    final Login login;
    /** Names the API server in messages. */
    final String server;
    /** Those that every request has. */
    final HttpHeaders headers;
    final Route route;
    /** The one that was used last comes first. */
    private final Deque<Connection> pool = new ArrayDeque<>();
    private long poolDroppedAt;
    private boolean isClosed;
    private boolean hasMetServer;
    private volatile long roundTrip;

    Link(Loop loop, Settings settings) {
        this.loop = loop;
        route = settings.route();
        server = "the API server at " + route;
        headers = settings.headers().copy().add("Accept", "application/json").add("User-Agent", "dlock-java");
        login = new Login(loop, settings.source());
        route.prepare(login.identity());
    }

    /** An idle connection that has shown this certificate, or a new one. */
    Connection take(Identity identity) {
        while (!pool.isEmpty()) {
            Connection idle = pool.pop();
            if (idle.identity.isSameAs(identity) && idle.isReusable()) return idle;
            idle.close();
        }
        return new Connection(route, identity);
    }

    void giveBack(Connection connection) {
        pool.push(connection);
        if (isClosed) dropPool();
    }

    boolean hasMetServer() {
        return hasMetServer;
    }

    /** What to add to a time-out that was chosen for a fast link. Any thread may ask. */
    long slack() {
        return Math.min(roundTrip * ROUND_TRIPS, MOST_SLACK);
    }

    void noteAnswer(long took) {
        hasMetServer = true;
        roundTrip = took;
    }

    /** One connection has gone silent. Idle ones may lead to the same frozen server. */
    void suspectPool() {
        if (pool.isEmpty() || Loop.now() < poolDroppedAt + POOL_LIFE) return;
        poolDroppedAt = Loop.now();
        dropPool();
    }

    /** Requests go on, and keep no connection open. */
    void close() {
        isClosed = true;
        dropPool();
    }

    private void dropPool() {
        while (!pool.isEmpty()) pool.pop().close();
    }
}
