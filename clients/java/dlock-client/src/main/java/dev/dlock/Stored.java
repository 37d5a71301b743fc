package dev.dlock;

import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;

/** The credentials that a kubeconfig's user holds, or names the files of. */
record Stored(Entry user) implements Login.Source {
    /** How long what was read from a file counts as fresh. It is read again halfway. */
    static final Duration FILE_LIFE = Duration.ofSeconds(60);

    /** What the kubeconfig itself holds outranks a helper. */
    static Login.Source sourceOf(Entry user, Entry cluster) {
        if (user.has("token") || user.has("tokenFile") || user.has("username")) return new Stored(user);
        if (user.has("auth-provider")) return new Oidc(user);
        boolean needsPlugin = user.has("exec") && !user.hasContent("client-certificate");
        return needsPlugin ? new Plugin(user.child("exec"), cluster) : new Stored(user);
    }

    static Identity identityOf(Entry user) {
        byte[] chain = user.content("client-certificate");
        return chain == null ? Identity.NOBODY : Identity.of(chain, user.content("client-key"));
    }

    @Override
    public Credential fetch(boolean isFirst) {
        Entry newest = isFirst ? user : user.reread();
        boolean hasFiles = user.has("tokenFile") || user.has("client-certificate");
        var credential = new Credential(
                authorization(newest, isFirst), identityOf(newest), hasFiles ? Instant.now().plus(FILE_LIFE) : null);
        boolean isAnonymous = credential.authorization() == null && credential.identity().chain().isEmpty();
        if (isAnonymous && !newest.equals(user)) throw Credential.missing("the kubeconfig's user has changed");
        return credential;
    }

    @Override
    public String toString() {
        return "the disk with the credentials";
    }

    private static String authorization(Entry user, boolean isFirst) {
        if (user.has("tokenFile")) {
            String cause = "it is empty";
            try {
                String token = Files.readString(user.path("tokenFile"));
                if (!token.isBlank()) return Credential.bearer(token);
            } catch (IOException failure) {
                cause = Failures.words(failure);
            }
            // Later on, what the file last held is the newer of the two.
            if (!isFirst || !user.has("token")) {
                throw Credential.missing("cannot read the token file " + user.path("tokenFile") + ": " + cause);
            }
        }
        if (user.has("token")) return Credential.bearer(user.text("token"));
        return user.has("username") ? Credential.basic(user.text("username"), user.text("password", "")) : null;
    }
}
