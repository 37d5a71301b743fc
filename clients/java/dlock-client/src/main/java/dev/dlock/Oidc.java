package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.channels.FileChannel;
import java.nio.file.StandardOpenOption;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.TimeoutException;

/** A kubeconfig's {@code auth-provider: oidc}. Like kubectl, it saves the tokens that it gets in that file. */
final class Oidc implements Login.Source {
    private static final String ID_TOKEN = "id-token";
    private static final String REFRESH_TOKEN = "refresh-token";
    /** An id-token with less time left counts as expired. */
    private static final long SHORTEST_LIFE_SECONDS = 10;
    private static final int PATIENCE_SECONDS = 30;
    private static final int MOST_REDIRECTS = 10;

    private final Entry user;
    private Entry settings;
    /** The settings as they were last seen in the kubeconfig. */
    private JsonNode saved;

    Oidc(Entry user) {
        String name = user.child("auth-provider").text("name", "");
        if (!name.equals("oidc")) {
            throw Credential.missing("the auth-provider \"" + name + "\" is not supported: use an `exec` plugin");
        }
        this.user = user;
        this.settings = settingsOf(user);
        this.saved = settings.json();
    }

    @Override
    public Credential fetch(boolean isFirst) {
        // Many issuers take a refresh token only once, so all who share a kubeconfig must share what it gets them.
        synchronized (Oidc.class) {
            boolean isNew = isFirst | adoptSavedToken();
            Instant expires = expiry();
            boolean isLive = expires == null || expires.isAfter(Instant.now().plusSeconds(SHORTEST_LIFE_SECONDS));
            if (!isNew || !isLive || !settings.has(ID_TOKEN)) refresh();
        }
        return new Credential(Credential.bearer(setting(ID_TOKEN)), Stored.identityOf(user), expiry());
    }

    @Override
    public String toString() {
        return "the OIDC issuer";
    }

    /** Takes over what another program has saved, and says whether that includes an id-token. */
    private boolean adoptSavedToken() {
        Entry inFile = settingsOf(user.reread());
        if (inFile.json().equals(saved)) return false;
        boolean isNew = !inFile.json().path(ID_TOKEN).equals(saved.path(ID_TOKEN));
        settings = inFile;
        saved = inFile.json();
        return isNew;
    }

    private void refresh() {
        Entry answer = Entry.of("answer", redeem());
        if (!answer.has("id_token")) throw failed("the issuer sent no id_token. The login needs the scope openid");
        ObjectNode tokens = Json.object().put(ID_TOKEN, answer.text("id_token"));
        if (answer.has("refresh_token")) tokens.put(REFRESH_TOKEN, answer.text("refresh_token"));
        settings = new Entry(user.kind(), user.name(), settings.json().<ObjectNode>deepCopy().setAll(tokens),
                user.file());
        try {
            save(tokens);
            saved = settings.json();
        } catch (IOException failure) {
            Loop.LOG.log(Level.WARNING, "cannot save the OIDC tokens in the kubeconfig: " + Failures.words(failure));
        }
    }

    /** In place, which keeps links, mounts and the mode. One write covers the old text, so none is left half done. */
    private void save(ObjectNode tokens) throws IOException {
        List<JsonNode> documents = Yamls.read(user.file());
        Entry inFile = Entry.find(user.kind(), user.name(), documents, user.file());
        if (inFile == null || !(settingsOf(inFile).json() instanceof ObjectNode fields)) {
            throw new IOException("the user is no longer there");
        }
        fields.setAll(tokens);
        String text = Yamls.write(documents);
        try (FileChannel file = FileChannel.open(user.file(), StandardOpenOption.WRITE)) {
            file.write(UTF_8.encode(text + "\n".repeat((int) Math.max(0, file.size() - Text.bytes(text)))));
            file.truncate(Text.bytes(text));
        }
    }

    /** An issuer wants the client's name and secret either in a header or in the form. */
    private JsonNode redeem() {
        String grant = "grant_type=refresh_token&refresh_token=" + escape(setting(REFRESH_TOKEN));
        String id = escape(setting("client-id"));
        String secret = escape(settings.text("client-secret", ""));
        URI endpoint = tokenEndpoint();
        Answer answer = send(endpoint, Credential.basic(id, secret), grant);
        if (!answer.isSuccess()) {
            String client = "&client_id=" + id + (secret.isEmpty() ? "" : "&client_secret=" + secret);
            Answer second = send(endpoint, null, grant + client);
            // If the first way was the right one, its answer has the true cause.
            if (!second.body().path("error").asText().equals("invalid_client")) answer = second;
        }
        if (answer.isSuccess()) return answer.body();
        // Its error_description may quote the token.
        String error = Text.brief(answer.body().path("error").asText(), 100);
        throw failed("the issuer answered " + answer.code() + " " + error);
    }

    private URI tokenEndpoint() {
        URI url = URI.create(setting("idp-issuer-url").replaceFirst("/*$", "/.well-known/openid-configuration"));
        for (int redirects = 0; redirects < MOST_REDIRECTS; redirects++) {
            Answer answer = send(url, null, null);
            if (answer.body().has("token_endpoint")) return URI.create(answer.body().get("token_endpoint").asText());
            if (answer.code() / 100 != 3) {
                throw failed(url + " answered " + answer.code() + " with no token_endpoint");
            }
            url = url.resolve(answer.headers().get("Location", ""));
        }
        throw failed("the issuer redirects too many times");
    }

    /** The authorization and the form may be null. */
    private Answer send(URI url, String authorization, String form) {
        Trust trust = Trust.of(settings.content("idp-certificate-authority"));
        var route = new Route(url, null, trust, Proxy.fromEnvironment(url), false);
        String query = url.getRawQuery() == null ? "" : "?" + url.getRawQuery();
        var headers = new DefaultHttpHeaders();
        if (authorization != null) headers.add("Authorization", authorization);
        if (form != null) headers.add("Content-Type", "application/x-www-form-urlencoded");
        var connection = new Connection(route, Identity.NOBODY);
        Answer late = Answer.none(new TimeoutException("no answer in " + PATIENCE_SECONDS + " s"));
        var coming = connection.send(route.request(form == null ? "GET" : "POST", query, headers, form), code -> null);
        Answer answer = Await.until(Loop.now() + PATIENCE_SECONDS * Time.SECOND, coming) ? coming.join() : late;
        connection.close();
        if (answer.cause() == null) return answer;
        throw failed("cannot reach " + route + " (" + Failures.words(answer.cause()) + ")");
    }

    /** Null if the id-token does not say. */
    private Instant expiry() {
        String[] parts = settings.text(ID_TOKEN, "").split("\\.");
        try {
            String claims = parts.length < 2 ? "" : new String(Base64.getUrlDecoder().decode(parts[1]), UTF_8);
            JsonNode seconds = Json.parse(claims).path("exp");
            return seconds.isNumber() ? Instant.ofEpochSecond(seconds.asLong()) : null;
        } catch (IllegalArgumentException | DateTimeException opaque) {
            return null;
        }
    }

    private String setting(String name) {
        if (!settings.has(name)) throw failed("the kubeconfig has no " + name);
        return settings.text(name);
    }

    private static Entry settingsOf(Entry user) {
        return user.child("auth-provider").child("config");
    }

    private static String escape(String text) {
        return URLEncoder.encode(text, UTF_8);
    }

    private static DlockException failed(String why) {
        return Credential.missing("cannot refresh the OIDC id-token: " + why);
    }
}
