package dev.dlock;

import static dev.dlock.Time.SECOND;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** What all the claims of one client share, and how they begin and are called off. */
final class Session {
    static final Problem CLOSED = Problem.invalid("the client is closed: make a new one");
    /** How long a caller that gives up waits for its claim to be deleted. */
    private static final long LEAVING = 3 * SECOND;
    private static final Parting WITHDRAWAL = new Parting(Parting.Kind.WITHDRAW, null, LEAVING);

    final Loop loop = new Loop();
    final Turns turns = new Turns(loop);
    final ThreadHolds threadHolds = new ThreadHolds();
    final Requests requests;
    final Feed feed;
    private final String defaultHolder = defaultHolder();
    /** Null if there is none. */
    private final LockObserver observer;
    private volatile boolean isClosed;

    Session(Settings settings, LockObserver observer) {
        this.observer = observer;
        requests = new Requests(new Link(loop, settings), settings.namespace());
        feed = new Feed(requests);
    }

    boolean isClosed() {
        return isClosed;
    }

    /** Files a claim in the background. */
    Caller ask(Spec spec, boolean isRenewed) {
        Spec named = spec.has("holder") ? spec : spec.with(json -> json.put("holder", defaultHolder));
        Terms terms = terms(named, isRenewed);
        Caller caller = newCaller(spec);
        loop.execute(() -> {
            caller.story.waiting(terms.began());
            begin(terms, null, caller);
        });
        return caller;
    }

    /** Renews a Held claim in the background, and tells the caller of a grant once that counts. */
    void adopt(Claim claim, Caller caller) {
        loop.execute(() -> begin(terms(claim.spec, true), claim, caller));
    }

    Caller newCaller(Spec spec) {
        return new Caller(this, new Story(observer, spec.lock(), spec.lockNamespace(requests.namespace)));
    }

    /** Leaves the queue, or gives back a grant on which no work has begun, and waits briefly for the claims to go. */
    void withdraw(List<Caller> callers) {
        callers.stream().map(caller -> caller.part(WITHDRAWAL)).toList().forEach(Await::uninterruptibly);
        awaitFarewells(callers);
    }

    void close() {
        awaitFarewells(Await.uninterruptibly(CompletableFuture.supplyAsync(this::callAllOff, loop::execute)));
        loop.execute(requests.link::close);
    }

    private Terms terms(Spec spec, boolean isRenewed) {
        return new Terms(spec, isRenewed, Loop.now(), false, Loop.jitter(), requests.link.server);
    }

    private void begin(Terms terms, Claim adopted, Caller caller) {
        if (isClosed) {
            caller.tellFailure(CLOSED);
            caller.tellFarewell(new Caller.Farewell(null, null));
        } else {
            new Task(this, terms, adopted, caller);
        }
    }

    /** Gives the callers that are on their way out. */
    private List<Caller> callAllOff() {
        isClosed = true;
        feed.stop();
        List<Caller> leaving = new ArrayList<>();
        for (Task task : feed.subscribers()) {
            Caller caller = task.caller();
            if (caller == null) continue;
            if (caller.claim() == null) {
                caller.tellFailure(CLOSED);
                task.part(WITHDRAWAL);
            } else {
                task.callOff(claim -> Problem.lost(claim, Problem.GONE, "its client was closed"));
            }
            if (caller.claim() == null || caller.hasLetGo()) leaving.add(caller);
        }
        return leaving;
    }

    /** An interrupt does not end this wait, and is kept. */
    private void awaitFarewells(List<Caller> callers) {
        long limit = Loop.now() + LEAVING + requests.link.slack();
        for (Caller caller : callers) {
            Problem problem = Await.until(limit, caller.farewell)
                    ? caller.farewell.getNow(null).problem() : Problem.noAnswer(requests.link.server);
            if (problem != null) Loop.LOG.log(Level.WARNING, "a claim may not have gone yet: " + problem.message());
        }
    }

    private static String defaultHolder() {
        // A Pod's host name is its own name.
        String user = System.getenv("KUBERNETES_SERVICE_HOST") == null ? System.getProperty("user.name") + "@" : "";
        return Text.first(user + hostName(), Checks.MAX_HOLDER_CHARACTERS);
    }

    private static String hostName() {
        // The JDK's way asks DNS, which can take long.
        Path onLinux = Path.of("/proc/sys/kernel/hostname");
        try {
            if (Files.exists(onLinux)) return Files.readAllLines(onLinux).get(0);
            return InetAddress.getLocalHost().getHostName();
        } catch (IOException unknown) {
            return "unknown-host";
        }
    }
}
