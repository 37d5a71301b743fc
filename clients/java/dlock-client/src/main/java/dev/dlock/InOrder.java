package dev.dlock;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/** Takes locks one by one, in the order of namespace and then object name, so that no two such requests deadlock. */
final class InOrder {
    private InOrder() {}

    /** Gives their callers in the order named. {@code limit} is a time-out for all, or NEVER. */
    static List<Caller> acquire(Session session, List<LockRequest> requests, long limit) throws InterruptedException {
        List<LockRequest> sorted = sorted(session, requests);
        if (Thread.interrupted()) throw new InterruptedException();
        long began = Loop.now();
        List<Caller> taken = new ArrayList<>(sorted.size());
        try {
            for (LockRequest request : sorted) {
                Spec spec = Enclosing.around(request.spec(), taken.stream().map(Caller::claim).toList());
                if (limit < spec.waitTimeout()) spec = spec.withWaitTimeout(Duration.ofNanos(limit));
                // Each time-out counts from the first request.
                if (!taken.isEmpty()) spec = spec.afterWaiting(Loop.now() - began);
                taken.add(session.ask(spec, request.isRenewed()));
                awaitGrant(taken);
            }
            return requests.stream().map(request -> taken.get(sorted.indexOf(request))).toList();
        } catch (Throwable failure) {
            session.withdraw(taken);
            throw failure;
        }
    }

    /** It fails for any bad request, so that no lock is waited for in vain. */
    private static List<LockRequest> sorted(Session session, List<LockRequest> requests) {
        Checks.require(!requests.isEmpty(), "acquireAll got no requests: name at least one lock");
        Map<String, LockRequest> byLock = new TreeMap<>();
        for (LockRequest request : requests) {
            Checks.require(request.session() == session, "a request is from another client: use one client for all");
            Checks.combination(request.spec());
            Checks.require(byLock.put(request.lockObject(), request) == null, "the lock "
                    + Text.printable(request.spec().lock()) + " is named twice, and would wait for itself: drop one");
        }
        return List.copyOf(byLock.values());
    }

    /** Waits for the grant of the last, and fails if an earlier one is lost meanwhile. */
    private static void awaitGrant(List<Caller> taken) throws InterruptedException {
        Caller last = taken.get(taken.size() - 1);
        var news = taken.stream().map(caller -> caller == last ? caller.outcome : caller.loss);
        var first = CompletableFuture.anyOf(news.toArray(CompletableFuture<?>[]::new));
        Problem.raise((Problem) Await.interruptibly(first));
        if (taken.size() > 1) taken.forEach(caller -> Problem.raise(caller.currentLoss()));
    }
}
