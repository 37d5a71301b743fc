package dev.dlock;

import static dev.dlock.Time.PATIENCE;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Requests that a caller's own thread waits for, and repeats together until they succeed or its patience ends. */
final class Errand {
    /** A request failed, which ends the attempt. */
    static final class Setback extends Exception {
        private static final long serialVersionUID = 1;

        private final transient Reply.Failure failure;

        Setback(Reply.Failure failure) {
            this.failure = failure;
        }
    }

    interface Attempt<T> {
        T make(Errand errand) throws Setback, InterruptedException;
    }

    private record Outcome(Answer answer, Reply.Failure failure) {}

    private final Session session;
    private final long timeout;

    private Errand(Session session, long timeout) {
        this.session = session;
        this.timeout = timeout;
    }

    static <T> T repeat(Session session, Attempt<T> attempt) throws InterruptedException {
        var retry = new Retry(Loop.now(), PATIENCE, 0, Loop.jitter());
        while (true) {
            if (Thread.interrupted()) throw new InterruptedException();
            if (session.isClosed()) throw Session.CLOSED.toException();
            try {
                return attempt.make(new Errand(session, retry.begin(Loop.now())));
            } catch (Setback setback) {
                if (!retry.planAfter(setback.failure, Loop.now())) throw setback.failure.problem().toException();
                TimeUnit.NANOSECONDS.sleep(retry.nextAt() - Loop.now());
            }
        }
    }

    /** Gives null if the API server says that the object of this path does not exist. The body may be null. */
    JsonNode send(String method, String path, JsonNode body) throws Setback, InterruptedException {
        Requests requests = session.requests;
        var ended = new CompletableFuture<Outcome>();
        session.loop.execute(() -> requests.send(method, path, body, timeout, answer ->
                ended.complete(new Outcome(answer, answer.isSuccess() ? null : requests.failures.of(answer)))));
        Outcome outcome = Await.interruptibly(ended);
        if (outcome.answer.saysAbsent(path)) return null;
        if (outcome.failure != null) throw new Setback(outcome.failure);
        if (outcome.answer.body().has("metadata")) return outcome.answer.body();
        throw Problem.unreachable(requests.link.server, "the answer is not from Kubernetes").toException();
    }
}
