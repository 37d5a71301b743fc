// Lock and unlock endpoints over dlock's HTTP API, with nothing but the JDK (17 or later).
//   java LockService.java PORT DLOCK_URL/v1/namespaces/NAMESPACE TOKEN_FILE
// In a Pod, TOKEN_FILE is /var/run/secrets/kubernetes.io/serviceaccount/token.
//
//   POST /lock/ID            200 and a ticket that is good for 60 s from the request, or 409 naming the holder
//   POST /lock/ID?wait=10s   the same, after waiting its turn
//   POST /lock/ID/TICKET     re-enters: another ticket, at once; the lock is free when both are unlocked
//   POST /unlock/ID/TICKET   200, or 410 if the lock was lost

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;

public class LockService {
    // A ticket is CLAIM_UID. The pattern lets through only what is safe inside JSON and a URL.
    static final Pattern ROUTE = Pattern.compile("/(?<verb>lock|unlock)/(?<id>[\\w-]+)"
            + "(/(?<claim>[a-z0-9][a-z0-9.-]*)_(?<uid>[0-9a-f-]+))?(\\?wait=(?<wait>\\d\\d?s))?");

    record Answer(int status, String text) {}

    final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    final String api;
    final Path tokenFile;

    LockService(String api, Path tokenFile) {
        this.api = api;
        this.tokenFile = tokenFile;
    }

    Answer lock(String id, String wait, String claim, String uid) throws IOException, InterruptedException {
        String reenters = claim == null ? ""
                : ", \"reenters\": {\"name\": \"%s\", \"uid\": \"%s\"}".formatted(claim, uid);
        var response = dlock("POST", "/claims", """
                {"lock": "resource_lock:%s", "ttl": "60s", "waitTimeout": "%s"%s}""".formatted(id, wait, reenters));
        if (response.statusCode() != 201) return new Answer(response.statusCode(), response.body());
        return new Answer(200, field(response, "claim") + "_" + field(response, "uid"));
    }

    Answer unlock(String claim) throws IOException, InterruptedException {
        var response = dlock("DELETE", "/claims/" + claim, "");
        if (response.statusCode() != 204) return new Answer(response.statusCode(), response.body());
        return new Answer(200, "unlocked");
    }

    HttpResponse<String> dlock(String method, String path, String json) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(api + path))
                .method(method, BodyPublishers.ofString(json))
                .header("Content-Type", "application/json")
                // Read each time: Kubernetes replaces the token before it expires.
                .header("Authorization", "Bearer " + Files.readString(tokenFile).strip())
                .timeout(Duration.ofMinutes(2));
        return http.send(request.build(), BodyHandlers.ofString());
    }

    // The JDK has no JSON parser; use your own library's.
    static String field(HttpResponse<String> response, String name) {
        var field = Pattern.compile("\"" + name + "\":\\s*\"([^\"]*)\"");
        return field.matcher(response.body()).results().findFirst().orElseThrow().group(1);
    }

    Answer answer(String uri) {
        var route = ROUTE.matcher(uri);
        if (!route.matches()) return new Answer(404, "no such route");
        String claim = route.group("claim");
        String wait = route.group("wait") == null ? "0s" : route.group("wait");
        try {
            if (route.group("verb").equals("lock")) return lock(route.group("id"), wait, claim, route.group("uid"));
            return claim == null ? new Answer(404, "no ticket") : unlock(claim);
        } catch (IOException | InterruptedException error) {
            return new Answer(503, "dlock cannot be reached: " + error);
        }
    }

    public static void main(String[] args) throws IOException {
        var service = new LockService(args[1], Path.of(args[2]));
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
