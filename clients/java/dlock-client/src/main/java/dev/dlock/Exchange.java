package dev.dlock;

import static dev.dlock.Time.MILLISECOND;

import com.fasterxml.jackson.databind.JsonNode;
import io.netty.handler.codec.http.HttpHeaders;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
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

    /**
     * What to ask for.
     *
     * @param path it begins with the API group
     * @param body null if there is none
     */
    record Request(String method, String path, JsonNode body, boolean isWatch) {}

    /** The credentials were refused, and the login has not given others yet. */
    static final class LoginPending extends Exception {
        private static final long serialVersionUID = 1;
    }

    private final Link link;
    private final Request request;
    private final Listener listener;
    private final long began = Loop.now();
    private final long timeout;
    private final Loop.Timer timer;
    private boolean hasLoggedInAgain;
    private boolean isOver;
    /** Null unless it is under way. */
    private Connection connection;

    Exchange(Link link, Request request, long timeout, Listener listener) {
        this.link = link;
        this.request = request;
        this.timeout = timeout;
        this.listener = listener;
        this.timer = link.loop.timer();
        send();
    }

    /** Closes its connection. */
    void cancel() {
        isOver = true;
        timer.cancel();
        if (connection != null) connection.close();
    }

    private void send() {
        afterSilence(Math.min(SUSPICIOUS, timeout), () -> {
            link.suspectPool();
            afterSilence(timeout, () -> end(Answer.none(new TimeoutException())));
        });
        Credential credential = link.login.current();
        HttpHeaders headers = link.headers.copy();
        String type = request.method.equals("PATCH") ? "application/merge-patch+json" : "application/json";
        if (request.body != null) headers.add("Content-Type", type);
        if (credential.authorization() != null) headers.add("Authorization", credential.authorization());
        String body = Objects.toString(request.body, null);
        long sent = Loop.now();
        connection = link.take(credential.identity());
        connection.send(link.route.request(request.method, "/apis/" + request.path, headers, body),
                code -> begin(code, Loop.now() - sent)).thenAccept(answer -> onLoop(() -> take(answer, credential)));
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

    /** Off the loop. A watch sends one JSON object a line, and for that this gives their reader. */
    private Consumer<String> begin(int code, long took) {
        boolean streams = request.isWatch && code == 200;
        onLoop(() -> {
            link.noteAnswer(took);
            if (!streams) return;
            timer.cancel();
            listener.opened();
        });
        return !streams ? null : line -> {
            JsonNode event = Json.parse(line);
            onLoop(() -> listener.event(event));
        };
    }

    /** A request that got a 401 was not carried out, so it is safe to send again. */
    private void take(Answer answer, Credential credential) {
        if (answer.cause() == null) {
            link.giveBack(connection);
            connection = null;
            if (answer.code() != 401) link.login.noteAccepted(credential);
        }
        if (answer.code() != 401 || hasLoggedInAgain) {
            end(answer);
            return;
        }
        hasLoggedInAgain = true;
        // The wait is short, so that a holder learns of a slow login before its time is up.
        timer.set(Loop.now() + timeout / 4, () -> end(Answer.none(new LoginPending())));
        link.login.replace(credential, () -> onLoop(() -> {
            if (link.login.current().provesTheSame(credential)) {
                end(answer);
            } else {
                send();
            }
        }));
    }

    private void end(Answer answer) {
        cancel();
        listener.ended(answer);
    }

    private void onLoop(Runnable step) {
        link.loop.execute(() -> {
            if (!isOver) step.run();
        });
    }
}
