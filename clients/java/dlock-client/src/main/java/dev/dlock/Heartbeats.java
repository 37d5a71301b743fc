package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Reads the heartbeat of the installation for all namespaces, and of the one for this. All claims share one read. */
final class Heartbeats {
    private static final long SHARED_FOR = SECOND;

    private final Requests requests;
    private CompletableFuture<Reply> reply;
    private long staleAt;

    Heartbeats(Requests requests) {
        this.requests = requests;
    }

    /** It answers in a later step of the loop, as any request does. */
    void read(long timeout, Consumer<Reply> then) {
        if (Loop.now() >= staleAt) {
            staleAt = NEVER;
            reply = readIn("kube-public", timeout).thenCombine(readIn(requests.namespace, timeout), Heartbeats::newer);
            reply.thenRun(() -> staleAt = Loop.now() + SHARED_FOR);
        }
        reply.thenAccept(it -> requests.link.loop.execute(() -> then.accept(it)));
    }

    private CompletableFuture<Reply> readIn(String namespace, long timeout) {
        var read = new CompletableFuture<Reply>();
        String path = "coordination.k8s.io/v1/namespaces/" + namespace + "/leases/dlock-installation";
        requests.send("GET", path, null, timeout, answer -> read.complete(answer.isSuccess() || answer.saysAbsent(path)
                ? lastIn(answer.body().path("metadata")) : requests.failures.of(answer)));
        return read;
    }

    private Reply lastIn(JsonNode metadata) {
        String serves = metadata.path("annotations").path("dlock.dev/serves").asText();
        List<String> writes = new ArrayList<>();
        metadata.path("managedFields").forEach(write -> writes.add(write.path("time").asText()));
        boolean counts = !writes.isEmpty() && (serves.equals("*") || serves.equals(requests.namespace));
        return counts ? new Reply.Heartbeat(Collections.max(writes)) : new Reply.Missing();
    }

    /** A read that failed may have hidden the newer one. */
    private static Reply newer(Reply one, Reply other) {
        if (one instanceof Reply.Heartbeat first && other instanceof Reply.Heartbeat second) {
            return first.at().compareTo(second.at()) > 0 ? first : second;
        }
        return one instanceof Reply.Failure || other instanceof Reply.Missing ? one : other;
    }
}
