package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;

import java.util.ArrayDeque;
import java.util.Deque;

/** The connections to the API server, and what is known of them: whether they lead there, and how slow they are. */
final class Link {
    /** A new connection and one request on it take this many round trips. */
    private static final int ROUND_TRIPS = 3;
    private static final long MOST_SLACK = 12 * SECOND;
    /** New connections are costly, above all to a server that is slow because it is busy. */
    private static final long POOL_LIFE = 5 * SECOND;
    /** Load balancers forget an idle connection after a few minutes, and some tell nobody. */
    private static final long LONGEST_IDLE = 180 * SECOND;

    private record Idle(Connection connection, long since) {}

    final Loop loop;
    final Login login;
    /** Names the API server in messages. */
    final String server;
    /** The lines that every request has. */
    final String headers;
    private final Route route;
    /** The one that was used last comes first. */
    private final Deque<Idle> pool = new ArrayDeque<>();
    private final Loop.Timer trimming;
    private long poolDroppedAt;
    private boolean isClosed;
    private boolean hasMetServer;
    private volatile long roundTrip;

    Link(Loop loop, Settings settings) {
        this.loop = loop;
        route = settings.route();
        server = "the API server at " + route;
        headers = "Accept: application/json\r\nUser-Agent: dlock-java\r\n" + settings.headers();
        login = new Login(loop, settings.source());
        trimming = loop.timer();
        // The JDK takes a while to set up TLS, which the first acquire should not wait for.
        route.sockets(login.identity());
    }

    /** An idle connection that has shown this certificate, or a new one. */
    Connection take(Identity identity) {
        while (!pool.isEmpty()) {
            Connection idle = pool.pop().connection;
            if (idle.identity.isSameAs(identity) && idle.isReusable()) return idle;
            idle.close();
        }
        return new Connection(route, identity, 0);
    }

    void giveBack(Connection connection) {
        pool.push(new Idle(connection, Loop.now()));
        if (pool.size() == 1) trim();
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
        while (!pool.isEmpty()) pool.pop().connection.close();
    }

    /** Requests go on, and keep no connection open. */
    void close() {
        isClosed = true;
        trim();
    }

    private void trim() {
        while (!pool.isEmpty() && (isClosed || Loop.now() >= pool.getLast().since + LONGEST_IDLE)) {
            pool.removeLast().connection.close();
        }
        trimming.set(pool.isEmpty() ? NEVER : pool.getLast().since + LONGEST_IDLE, this::trim);
    }
}
