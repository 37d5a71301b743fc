package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.UncheckedIOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpResponse.ResponseInfo;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Flow;
import java.util.concurrent.TimeoutException;
import java.util.function.LongSupplier;

/**
 * One HTTP request and its answer, within a time-out that allows for a slow link. It is sent once, unless a 401 leads
 * to new credentials. Its listener is called on the loop.
 */
final class Exchange {
    /** After this long without an answer, the connection may lead to a frozen server. */
    private static final long SUSPICIOUS = 1500 * MILLISECOND;

    interface Listener {
        /** The last call, unless the exchange is cancelled. */
        void ended(Answer answer);

        /** A watch has begun, which ends its time-out. */
        default void opened() {
        }

        default void event(JsonNode event) {
        }
    }

    /** The credentials were refused, and the login has not given others yet. */
    static final class LoginPending extends Exception {
        private static final long serialVersionUID = 1;
    }

    private final Link link;
    private final HttpRequest.Builder request;
    private final boolean isWatch;
    private final Listener listener;
    private final long began = Loop.now();
    private final long timeout;
    private final Loop.Timer timer;
    private String authorization;
    private boolean hasLoggedInAgain;
    private boolean isOver;
    private CompletableFuture<?> underWay;

    Exchange(Link link, HttpRequest.Builder request, boolean isWatch, long timeout, Listener listener) {
        this.link = link;
        this.request = request;
        this.isWatch = isWatch;
        this.timeout = timeout;
        this.listener = listener;
        this.timer = link.loop.timer();
        send();
    }

    /** Closes its connection. */
    void cancel() {
        isOver = true;
        timer.cancel();
        if (underWay != null) underWay.cancel(true);
    }

    private void send() {
        afterSilence(Math.min(SUSPICIOUS, timeout), () -> {
            link.suspectPool();
            afterSilence(timeout, () -> {
                cancel();
                listener.ended(Answer.none(new TimeoutException()));
            });
        });
        authorization = link.login.header();
        if (authorization != null) request.setHeader("Authorization", authorization);
        long sent = Loop.now();
        try {
            HttpClient pool = link.pool();
            // The answer is taken from the body's handler, since this future completes on the common pool.
            underWay = pool.sendAsync(request.build(), head -> receive(pool, head, sent));
            underWay.whenComplete((done, cause) -> {
                if (cause != null) onLoop(() -> end(Answer.none(cause)));
            });
        } catch (UncheckedIOException outOfFiles) {
            onLoop(() -> end(Answer.none(outOfFiles)));
        }
    }

    /** The slack may grow meanwhile. */
    private void afterSilence(long length, Runnable step) {
        LongSupplier due = () -> began + length + link.slack();
        timer.set(due.getAsLong(), () -> {
            if (Loop.now() >= due.getAsLong()) {
                step.run();
            } else {
                afterSilence(length, step);
            }
        });
    }

    /** On one of the HTTP client's threads. */
    private BodySubscriber<Void> receive(HttpClient pool, ResponseInfo head, long sent) {
        long took = Loop.now() - sent;
        onLoop(() -> link.noteAnswer(pool, took));
        if (isWatch && head.statusCode() == 200) {
            onLoop(timer::cancel);
            onLoop(listener::opened);
            return BodySubscribers.fromLineSubscriber(new Events());
        }
        String retryAfter = head.headers().firstValue("Retry-After").orElse(null);
        BodySubscriber<String> body = BodySubscribers.ofString(UTF_8);
        body.getBody().whenComplete((text, cause) -> {
            Answer answer = cause != null
                    ? Answer.none(cause) : new Answer(head.statusCode(), Json.parse(text), text, retryAfter, null);
            onLoop(() -> take(answer));
        });
        return BodySubscribers.mapping(body, text -> null);
    }

    /** A request that got a 401 was not carried out, so it is safe to send again. */
    private void take(Answer answer) {
        if (answer.code() != 401 || hasLoggedInAgain) {
            end(answer);
            return;
        }
        hasLoggedInAgain = true;
        // The wait is short, so that a holder learns of a slow login before its time is up.
        timer.set(Loop.now() + timeout / 4, () -> end(Answer.none(new LoginPending())));
        link.login.renew().thenRun(() -> onLoop(() -> {
            if (Objects.equals(link.login.header(), authorization)) {
                end(answer);
            } else {
                send();
            }
        }));
    }

    private void end(Answer answer) {
        isOver = true;
        timer.cancel();
        listener.ended(answer);
    }

    private void onLoop(Runnable step) {
        link.loop.execute(() -> {
            if (!isOver) step.run();
        });
    }

    /** A watch sends one JSON object a line. */
    private final class Events implements Flow.Subscriber<String> {
        @Override
        public void onSubscribe(Flow.Subscription lines) {
            lines.request(Long.MAX_VALUE);
        }

        @Override
        public void onNext(String line) {
            JsonNode event = Json.parse(line);
            onLoop(() -> listener.event(event));
        }

        @Override
        public void onError(Throwable cause) {
            onLoop(() -> end(Answer.none(cause)));
        }

        @Override
        public void onComplete() {
            onLoop(() -> end(new Answer(200, MissingNode.getInstance(), "", null, null)));
        }
    }
}
