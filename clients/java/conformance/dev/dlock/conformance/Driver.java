package dev.dlock.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.dlock.AlreadyDoneException;
import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.Holds;
import dev.dlock.LockBusyException;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The Java client's driver for the suite in tests/conformance. It uses only the public API. */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final PrintStream OUT = new PrintStream(new FileOutputStream(FileDescriptor.out), false, UTF_8);

    private final DlockClient client = DlockClient.connect();
    /** A thread for each call under way, and none for a hold. */
    private final Executor calls = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 200, TimeUnit.MILLISECONDS, new SynchronousQueue<>());
    private final Map<String, Acquisition> acquiring = new ConcurrentHashMap<>();
    /** Each is a Hold or a Holds. */
    private final Map<String, AutoCloseable> held = new ConcurrentHashMap<>();

    /** A cancellation may come before the thread has begun, or after it has moved on to another call. */
    private static final class Acquisition {
        private Thread thread;
        private boolean isCancelled;

        synchronized void runOn(Thread current) {
            thread = current;
            if (isCancelled) cancel();
        }

        synchronized void cancel() {
            isCancelled = true;
            if (thread != null) thread.interrupt();
        }
    }

    public static void main(String[] args) throws IOException {
        var driver = new Driver();
        say("", "ready", JSON.createObjectNode());
        var orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = orders.readLine(); line != null; line = orders.readLine()) driver.obey(JSON.readTree(line));
        System.exit(0);
    }

    private void obey(JsonNode order) {
        String id = order.get("id").asText();
        switch (order.get("op").asText()) {
            case "acquire" -> {
                acquiring.put(id, new Acquisition());
                calls.execute(() -> acquire(id, order));
            }
            case "cancel" -> Optional.ofNullable(acquiring.get(id)).ifPresent(Acquisition::cancel);
            case "check" -> check(id);
            case "extend" -> {
                Hold hold = (Hold) held.get(id);
                call(id, "extended", () -> hold.extendTtl(millis(order.get("ttl"))));
            }
            default -> {
                AutoCloseable ended = held.remove(id);
                call(id, "ended", () -> end(ended, order));
            }
        }
    }

    private void acquire(String id, JsonNode order) {
        acquiring.get(id).runOn(Thread.currentThread());
        try {
            List<LockRequest> requests = new ArrayList<>();
            order.get("locks").forEach(lock -> requests.add(request(lock)));
            Consumer<LockLostException> tellLoss = loss -> {
                if (held.containsKey(id)) say(id, "lost", error(loss));
            };
            long began = System.nanoTime();
            if (requests.size() == 1) {
                Hold hold = requests.get(0).acquire();
                granted(id, hold, List.of(hold), began);
                hold.onLoss(tellLoss);
            } else {
                Holds holds = order.has("timeout")
                        ? client.acquireAll(requests, millis(order.get("timeout"))) : client.acquireAll(requests);
                granted(id, holds, holds.list(), began);
                holds.onLoss(tellLoss);
            }
        } catch (InterruptedException | DlockException failure) {
            say(id, "failed", error(failure));
        } finally {
            acquiring.remove(id).runOn(null);
        }
    }

    private void granted(String id, AutoCloseable guard, List<Hold> holds, long began) {
        ObjectNode event = JSON.createObjectNode().put("micros", (System.nanoTime() - began) / 1000);
        for (Hold hold : holds) {
            ObjectNode described = event.withArray("holds").addObject();
            described.put("claim", hold.claim()).put("token", hold.token()).put("slot", hold.slot());
            if (hold.item().isEmpty()) continue;
            hold.itemData().forEach(described.put("item", hold.item().get()).putObject("itemData")::put);
        }
        held.put(id, guard);
        say(id, "granted", event);
    }

    private void check(String id) {
        AutoCloseable guard = held.get(id);
        boolean isValid = guard instanceof Hold hold ? hold.isValid() : ((Holds) guard).isValid();
        Optional<Duration> left = guard instanceof Hold hold ? hold.validFor() : ((Holds) guard).validFor();
        ObjectNode event = JSON.createObjectNode().put("valid", isValid);
        left.ifPresent(time -> event.put("validFor", time.toMillis()));
        say(id, "checked", event);
    }

    private static void end(AutoCloseable guard, JsonNode order) {
        String op = order.get("op").asText();
        String reason = order.path("reason").asText();
        if (guard instanceof Hold hold) {
            switch (op) {
                case "done" -> hold.done();
                case "abandon" -> hold.abandon(reason);
                default -> hold.release();
            }
        } else {
            Holds holds = (Holds) guard;
            switch (op) {
                case "done" -> holds.done();
                case "abandon" -> holds.abandon(reason);
                default -> holds.release();
            }
        }
    }

    private void call(String id, String event, Runnable call) {
        calls.execute(() -> {
            try {
                call.run();
                say(id, event, JSON.createObjectNode());
            } catch (DlockException failure) {
                say(id, event, error(failure));
            }
        });
    }

    private LockRequest request(JsonNode lock) {
        LockRequest request = client.lock(lock.get("lock").asText());
        for (Map.Entry<String, JsonNode> option : lock.properties()) {
            JsonNode value = option.getValue();
            request = switch (option.getKey()) {
                case "lock" -> request;
                case "ttl" -> value.isTextual() ? request.noExpiry() : request.ttl(millis(value));
                case "timeout" -> request.timeout(millis(value));
                case "minHold" -> request.minHold(millis(value));
                case "permits" -> request.permits(value.asInt());
                case "priority" -> request.priority(value.asInt());
                case "shared" -> value.asBoolean() ? request.shared() : request;
                case "manualRecovery" -> value.asBoolean() ? request.manualRecovery() : request;
                case "preempt" -> value.asBoolean() ? request.preempt() : request;
                case "holder" -> request.holder(value.asText());
                case "note" -> request.note(value.asText());
                case "lockNamespace" -> request.lockNamespace(value.asText());
                case "once" -> request.once(value.asText());
                case "rememberFor" -> request.rememberFor(millis(value));
                case "supersede" -> request.supersede(value.asText());
                case "sequence" -> request.sequence(value.asLong());
                case "overrideFreeze" -> request.overrideFreeze(value.asText());
                case "reenterEnclosing" -> value.asBoolean() ? request.reenterEnclosing() : request;
                case "item" -> request.item(value.asText());
                case "reenter" -> request.reenter((Hold) held.get(value.asText()));
                default -> throw new IllegalArgumentException("no such option: " + option.getKey());
            };
        }
        return request;
    }

    private static Duration millis(JsonNode value) {
        return Duration.ofMillis(value.asLong());
    }

    private static ObjectNode error(Exception failure) {
        ObjectNode event = JSON.createObjectNode();
        String kind = failure.getClass().getSimpleName().replaceAll("^Lock|Exception$", "");
        ObjectNode error = event.putObject("error").put("kind", kind.equals("Interrupted") ? "Cancelled" : kind);
        if (failure instanceof DlockException) error.put("message", failure.getMessage());
        if (failure instanceof LockLostException lost) error.put("reason", lost.reason());
        if (failure instanceof AlreadyDoneException done) done.holder().ifPresent(who -> error.put("holder", who));
        if (failure instanceof LockBusyException busy) {
            error.put("reason", busy.reason());
            busy.holder().ifPresent(who -> error.put("holder", who));
        }
        return event;
    }

    private static void say(String id, String event, ObjectNode fields) {
        OUT.print(fields.put("id", id).put("event", event) + "\n");
    }
}
