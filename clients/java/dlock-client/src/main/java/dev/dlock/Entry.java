package dev.dlock;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Objects;

/**
 * A cluster, user or context of a kubeconfig, or a part of one. A null or empty field counts as absent. An error names
 * only the field, since its value may be a secret.
 *
 * @param file the kubeconfig that has it, or null
 */
record Entry(String kind, String name, JsonNode json, Path file) {
    /** One that is in no file. */
    static Entry of(String kind, JsonNode json) {
        return new Entry(kind, "", json, null);
    }

    /** The one of this name in a file's documents, or null. */
    static Entry find(String kind, String name, List<JsonNode> documents, Path file) {
        for (JsonNode document : documents) {
            for (JsonNode it : document.path(kind + "s")) {
                if (it.path("name").asText().equals(name)) return new Entry(kind, name, it.path(kind), file);
            }
        }
        return null;
    }

    /** As its file has it now, if that can be read. */
    Entry reread() {
        try {
            return file == null ? this : Objects.requireNonNullElse(find(kind, name, Yamls.read(file), file), this);
        } catch (IOException beingRewritten) {
            return this;
        }
    }

    Entry child(String field) {
        return new Entry(kind, name, json.path(field), file);
    }

    boolean has(String field) {
        return json.hasNonNull(field) && !"".equals(json.get(field).textValue());
    }

    /** Null if it is absent. */
    String text(String field) {
        if (!has(field)) return null;
        if (!json.get(field).isTextual() && !json.get(field).isNumber()) throw wrong(field);
        return json.get(field).asText();
    }

    String text(String field, String otherwise) {
        return has(field) ? text(field) : otherwise;
    }

    boolean flag(String field) {
        if (has(field) && !json.get(field).isBoolean()) throw wrong(field);
        return json.path(field).asBoolean();
    }

    /** A relative path starts at the kubeconfig. */
    Path path(String field) {
        return file == null ? Path.of(text(field)) : file.resolveSibling(text(field)).normalize();
    }

    /** Whether it has a field that comes in two forms: FIELD-data in base64, or the path FIELD. */
    boolean hasContent(String field) {
        return has(field) || has(field + "-data");
    }

    /** The content of such a field, or null. */
    byte[] content(String field) {
        try {
            if (!has(field + "-data")) return has(field) ? Files.readAllBytes(path(field)) : null;
            return Base64.getDecoder().decode(text(field + "-data").replaceAll("\\s", ""));
        } catch (IllegalArgumentException notBase64) {
            throw Settings.unusable(field + "-data is not base64");
        } catch (IOException failure) {
            throw Settings.unusable("cannot read the " + field + " " + path(field) + ": " + Failures.words(failure));
        }
    }

    DlockException wrong(String field) {
        return Settings.unusable("the " + kind + " \"" + name + "\" in " + file + " is not valid: `" + field
                + "` is missing, or has a wrong type or value");
    }

    @Override
    public String toString() {
        return kind + " " + name;
    }
}
