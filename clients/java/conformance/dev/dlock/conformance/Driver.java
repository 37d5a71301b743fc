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
import dev.dlock.LockEvent;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The Java client's driver for the suite in tests/conformance. It uses only the public API. */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String HABITAT = System.getenv().getOrDefault("DRIVER_HABITAT", "");
    private static final PrintStream OUT = new PrintStream(new FileOutputStream(FileDescriptor.out), false, UTF_8);

    private final List<LockEvent> observed = Collections.synchronizedList(new ArrayList<>());
    /** A benchmark would measure the growing list. */
    private final DlockClient client = System.getenv("DLOCK_BENCH") != null
            ? DlockClient.connect() : DlockClient.builder().observer(observed::add).connect();
    /** A thread for each call under way, and none for a hold. */
    private final Executor calls = HABITAT.equals("virtual-threads") ? virtualThreads() : new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 200, TimeUnit.MILLISECONDS, new SynchronousQueue<>());
    /** Waiters can fill the common pool, so the calls that would end their waits stay out of it. */
    private final Executor waits = HABITAT.equals("common-pool") ? ForkJoinPool.commonPool() : calls;
    private final Map<String, Acquisition> acquiring = new ConcurrentHashMap<>();
    /** Each is a Hold or a Holds. */
    private final Map<String, AutoCloseable> held = new ConcurrentHashMap<>();

    private final Set<String> listening = ConcurrentHashMap.newKeySet();

    private interface Call {
        void make(ObjectNode event) throws InterruptedException;
    }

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
        Driver driver;
        try {
            driver = new Driver();
        } catch (DlockException failure) {
            say("", "failed", error(failure));
            return;
        }
        say("", "ready", JSON.createObjectNode());
        var orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = orders.readLine(); line != null; line = orders.readLine()) driver.obey(JSON.readTree(line));
        System.exit(0);
    }

    private void obey(JsonNode order) {
        String id = order.get("id").asText();
        switch (order.get("op").asText()) {
            case "acquire", "takeOver" -> {
                acquiring.put(id, new Acquisition());
                waits.execute(() -> acquire(id, order));
            }
            case "cancel" -> Optional.ofNullable(acquiring.get(id)).ifPresent(Acquisition::cancel);
            case "check" -> check(id);
            case "extend" -> call(id, "extended", event -> ((Hold) held.get(id)).extendTtl(millis(order.get("ttl"))));
            case "inspect" -> call(id, "inspected", event -> client.inspect(order.get("lock").asText())
                    .ifPresent(report -> event.set("report", describe(report))));
            case "observed" -> call(id, "observed", event -> event.set("events", describe(List.copyOf(observed))));
            default -> {
                listening.remove(id);
                // A hold that was handed over may still be checked and ended.
                AutoCloseable ended = order.get("op").asText().equals("handOver") ? held.get(id) : held.remove(id);
                call(id, "ended", event -> end(ended, order, event));
            }
        }
    }

    private void acquire(String id, JsonNode order) {
        acquiring.get(id).runOn(Thread.currentThread());
        try {
            List<LockRequest> requests = new ArrayList<>();
            order.path("locks").forEach(lock -> requests.add(request(lock)));
            Consumer<LockLostException> tellLoss = loss -> {
                if (listening.contains(id)) say(id, "lost", error(loss));
            };
            long began = System.nanoTime();
            if (requests.size() == 1 || order.has("text")) {
                Hold hold = order.has("text") ? client.takeOver(order.get("text").asText()) : requests.get(0).acquire();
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
            Thread.interrupted();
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
        listening.add(id);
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

    private static void end(AutoCloseable guard, JsonNode order, ObjectNode event) {
        String op = order.get("op").asText();
        String reason = order.path("reason").asText();
        if (guard instanceof Hold hold) {
            switch (op) {
                case "done" -> hold.done();
                case "handOver" -> event.put("text", hold.handOver());
                case "abandon" -> hold.abandon(reason);
                default -> hold.release();
            }
        } else {
            Holds holds = (Holds) guard;
            switch (op) {
                case "done" -> holds.done();
                case "handOver" -> event.put("text", holds.handOver());
                case "abandon" -> holds.abandon(reason);
                default -> holds.release();
            }
        }
    }

    private void call(String id, String event, Call call) {
        calls.execute(() -> {
            try {
                ObjectNode fields = JSON.createObjectNode();
                call.make(fields);
                say(id, event, fields);
            } catch (InterruptedException | DlockException failure) {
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

    /** A report or an event, as JSON. Null if it has no value. */
    private static JsonNode describe(Object value) {
        if (value instanceof Optional<?> it) return it.map(Driver::describe).orElse(null);
        if (value instanceof OptionalLong it) return it.isPresent() ? describe(it.getAsLong()) : null;
        if (value instanceof Duration it) return describe(it.toMillis());
        if (value instanceof Instant || value instanceof Enum) {
            return describe(value instanceof Enum ? value.toString().toLowerCase(Locale.ROOT) : value.toString());
        }
        if (value instanceof DlockException it) return error(it).get("error");
        if (value instanceof List<?> it) return JSON.valueToTree(it.stream().map(Driver::describe).toList());
        if (!(value instanceof Record)) return JSON.valueToTree(value);
        ObjectNode fields = JSON.createObjectNode();
        for (var field : value.getClass().getRecordComponents()) {
            JsonNode described = describe(reflect(() -> field.getAccessor().invoke(value)));
            if (described != null) fields.set(field.getName(), described);
        }
        return fields;
    }

    /** The driver is compiled for Java 17. */
    private static Executor virtualThreads() {
        return (Executor) reflect(() -> Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null));
    }

    private static Object reflect(Callable<Object> call) {
        try {
            return call.call();
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static Duration millis(JsonNode value) {
        return Duration.ofMillis(value.asLong());
    }

    private static ObjectNode error(Exception failure) {
        ObjectNode event = JSON.createObjectNode();
        ObjectNode error = event.putObject("error").put("kind", "Cancelled");
        if (failure instanceof DlockException it) error.put("kind", it.kind()).put("message", it.getMessage());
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
