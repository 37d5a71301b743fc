// Lock and unlock endpoints on dlock's Java client. It finds the cluster by KUBECONFIG, or in its Pod.
//   java -cp "JARS/*" LockService.java PORT      JARS holds dlock-client and its dependencies
//
//   POST /lock/ID            200 and a ticket that is good for 60 s, or 409 naming the holder
//   POST /lock/ID?wait=10s   the same, after waiting its turn
//   POST /lock/ID/TICKET     re-enters: another ticket, at once; the lock is free when both are unlocked
//   POST /unlock/ID/TICKET   200, or 410 if the lock was lost
//
// Only the instance that gave a ticket knows it.

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofSeconds;

import com.sun.net.httpserver.HttpServer;
import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.ForbiddenException;
import dev.dlock.Hold;
import dev.dlock.InvalidException;
import dev.dlock.LockBusyException;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import dev.dlock.UnauthenticatedException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;

public class LockService {
    static final Pattern ROUTE = Pattern.compile(
            "/(?<verb>lock|unlock)/(?<id>[\\w-]+)(/(?<ticket>[\\w.-]+))?(\\?wait=(?<wait>\\d\\d?)s)?");

    record Answer(int status, String text) {}

    final DlockClient client = DlockClient.connect();
    final Map<String, Hold> tickets = new ConcurrentHashMap<>();

    Answer lock(String id, int wait, String outerTicket) throws InterruptedException {
        // This service cannot tell whether its caller is alive, so it does not renew for it.
        LockRequest request = client.lock("resource_lock:" + id).ttl(ofSeconds(60)).withoutRenewal();
        if (outerTicket != null) {
            Hold outer = tickets.get(outerTicket);
            if (outer == null) return new Answer(422, "that ticket holds no lock");
            request = request.reenter(outer);
        }
        Hold hold = request.timeout(ofSeconds(wait)).acquire();
        String ticket = UUID.randomUUID().toString();
        tickets.put(ticket, hold);
        hold.onLoss(loss -> tickets.remove(ticket));
        return new Answer(200, ticket);
    }

    Answer unlock(String ticket) {
        Hold hold = tickets.remove(ticket);
        if (hold == null) return new Answer(410, "lost");
        hold.close();
        return new Answer(200, "unlocked");
    }

    Answer answer(String uri) {
        var route = ROUTE.matcher(uri);
        if (!route.matches()) return new Answer(404, "no such route");
        String ticket = route.group("ticket");
        int wait = route.group("wait") == null ? 0 : Integer.parseInt(route.group("wait"));
        try {
            if (route.group("verb").equals("lock")) return lock(route.group("id"), wait, ticket);
            return ticket == null ? new Answer(404, "no ticket") : unlock(ticket);
        } catch (DlockException | InterruptedException error) {
            return new Answer(status(error), String.valueOf(error.getMessage()));
        }
    }

    static int status(Exception error) {
        if (error instanceof UnauthenticatedException) return 401;
        if (error instanceof ForbiddenException) return 403;
        if (error instanceof LockBusyException) return 409;
        if (error instanceof LockLostException) return 410;
        return error instanceof InvalidException ? 422 : 503;
    }

    public static void main(String[] args) throws IOException {
        var service = new LockService();
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]));
        var server = HttpServer.create(address, 0);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/", exchange -> {
            Answer answer = service.answer(exchange.getRequestURI().toString());
            exchange.sendResponseHeaders(answer.status(), 0);
            try (var body = exchange.getResponseBody()) {
                body.write(answer.text().getBytes(UTF_8));
            }
        });
        server.start();
        System.out.println("listening");
    }
}
