package dev.dlock;

import static dev.dlock.Time.NEVER;
import static java.util.Objects.requireNonNull;

import io.fabric8.kubernetes.client.Config;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * A way to the locks of one namespace. Make one and share it between threads: all its claims use one watch and a few
 * daemon threads. It needs the ClusterRole {@code dlock-user} in its namespace.
 *
 * <pre>{@code
 * try (Hold hold = client.lock("order:42").ttl(ofSeconds(30)).acquire()) {
 *     save(order, hold.token());
 * }
 * }</pre>
 */
public final class DlockClient implements AutoCloseable {
    private final Session session;

    /** The options of a new client. */
    public static final class Builder {
        private String namespace;
        private Config config;
        private LockObserver observer;

        private Builder() {}

        /** The namespace of the client's claims. It outranks every other setting. */
        public Builder namespace(String name) {
            namespace = Checks.namespace("namespace", name);
            return this;
        }

        /** Uses the cluster, credentials and proxy of a fabric8 configuration, and its namespace if it names one. */
        public Builder config(Config fabric8) {
            config = requireNonNull(fabric8, "config");
            return this;
        }

        /** Tells this observer of each wait, grant, loss and release. */
        public Builder observer(LockObserver listener) {
            observer = requireNonNull(listener, "observer");
            return this;
        }

        /** As {@link DlockClient#connect()}, with these options. */
        public DlockClient connect() {
            Settings settings = Settings.orExplain(
                    () -> config == null ? Settings.find(namespace) : Fabric8.settings(config, namespace));
            return new DlockClient(new Session(settings, observer));
        }
    }

    private DlockClient(Session session) {
        this.session = session;
    }

    /** Begins a client with options. */
    public static Builder builder() {
        return new Builder();
    }

    /**
     * Finds the cluster and the namespace in {@code KUBECONFIG}, {@code ~/.kube/config} or the Pod's ServiceAccount.
     * {@code DLOCK_NAMESPACE} outranks their namespace. It runs the user's login plugin, if there is one, and makes no
     * request to the cluster.
     *
     * @throws UnavailableException if it finds no usable settings
     * @throws UnauthenticatedException if the login gives no credentials
     * @throws InvalidException if a variable of fabric8's, such as {@code KUBERNETES_NAMESPACE}, disagrees with them
     */
    public static DlockClient connect() {
        return builder().connect();
    }

    /** As {@link #connect()}, in this namespace. */
    public static DlockClient connect(String namespace) {
        return builder().namespace(namespace).connect();
    }

    /** As {@link Builder#config}. */
    public static DlockClient connect(Config config) {
        return builder().config(config).connect();
    }

    /** The namespace of this client's claims and, unless a request names another, of its locks. */
    public String namespace() {
        return session.requests.namespace;
    }

    /**
     * Begins a request. Nothing is sent yet.
     *
     * @param name any text of up to 512 bytes without control characters, such as {@code db} or {@code /data/a.csv}
     */
    public LockRequest lock(String name) {
        return new LockRequest(session, new Spec(Json.object().put("lock", Checks.lockName(name))), true);
    }

    /**
     * Takes several locks, each with its own options. They are taken one by one in the order that all dlock clients
     * use, so such calls cannot deadlock. Any exception gives back what was taken.
     *
     * @throws LockLostException if one is lost during the wait for a later one
     * @throws InvalidException if the list is empty, or names a lock twice
     */
    public Holds acquireAll(List<LockRequest> requests) throws InterruptedException {
        return new Holds(InOrder.acquire(session, List.copyOf(requests), NEVER));
    }

    /** The same with one time-out for all. A request's own counts from the same moment, and the shorter applies. */
    public Holds acquireAll(List<LockRequest> requests, Duration timeout) throws InterruptedException {
        return new Holds(InOrder.acquire(session, List.copyOf(requests), Span.of("timeout", timeout).nanos()));
    }

    /**
     * Goes on with a hold from the text of {@link Hold#handOver}, in any language. A text works once.
     *
     * @throws LockLostException if the hold has ended, or with the reason {@code TakenOver} if the text has been used
     * @throws InvalidException if it is no such text, or is from another namespace
     * @throws InterruptedException after which the claim stays until its TTL ends, and the text may be used up
     */
    public Hold takeOver(String text) throws InterruptedException {
        return HandOver.parse(text, namespace()).take(session);
    }

    /**
     * Who holds this lock and who waits for it. Empty if there is no such lock, so that nobody holds it. It is a
     * snapshot for people and dashboards: only a grant makes it safe to act.
     */
    public Optional<LockReport> inspect(String name) throws InterruptedException {
        return Inspection.of(session, lock(name).spec());
    }

    /**
     * Fails each waiting request, and waits briefly for its claim to go. Open holds turn invalid and are no longer
     * renewed, but are not released, since their work may still run: each ends when it is closed, or by its TTL.
     */
    @Override
    public void close() {
        session.close();
    }
}
