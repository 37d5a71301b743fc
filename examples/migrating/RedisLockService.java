// The hand-written lock that LockService.java replaces. It is here for its flaws: do not copy it.
//   java RedisLockService.java PORT REDIS_HOST REDIS_PORT
//
//   POST /lock/ID            200 and a ticket, or 409
//   POST /unlock/ID/TICKET   200, or 410 if the lock was lost

import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.UUID;
import java.util.regex.Pattern;

public class RedisLockService {
    static final Pattern ROUTE = Pattern.compile("/(lock|unlock)/([\\w-]+)(?:/([\\w-]+))?");

    record Answer(int status, String text) {}

    final String host;
    final int port;

    RedisLockService(String host, int port) {
        this.host = host;
        this.port = port;
    }

    Answer lock(String key) throws IOException {
        String ticket = UUID.randomUUID().toString();
        boolean won = "+OK".equals(redis("SET " + key + " " + ticket + " NX PX 60000"));
        return won ? new Answer(200, ticket) : new Answer(409, "locked");
    }

    Answer unlock(String key, String ticket) throws IOException {
        if (!redis("GET " + key).equals(ticket)) return new Answer(410, "lost");
        // If the key expires here and another caller takes it, the next line frees that caller's lock.
        redis("DEL " + key);
        return new Answer(200, "unlocked");
    }

    String redis(String command) throws IOException {
        try (var socket = new Socket(host, port)) {
            socket.getOutputStream().write((command + "\r\n").getBytes());
            var lines = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            String first = lines.readLine();
            return first.matches("\\$\\d+") ? lines.readLine() : first;
        }
    }

    public static void main(String[] args) throws IOException {
        var service = new RedisLockService(args[1], Integer.parseInt(args[2]));
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]));
        var server = HttpServer.create(address, 0);
        server.createContext("/", exchange -> {
            var route = ROUTE.matcher(exchange.getRequestURI().toString());
            Answer answer = !route.matches() ? new Answer(404, "no such route")
                    : route.group(1).equals("lock") ? service.lock("resource_lock:" + route.group(2))
                    : service.unlock("resource_lock:" + route.group(2), route.group(3));
            exchange.sendResponseHeaders(answer.status(), 0);
            try (var body = exchange.getResponseBody()) {
                body.write(answer.text().getBytes());
            }
        });
        server.start();
        System.out.println("listening");
    }
}
