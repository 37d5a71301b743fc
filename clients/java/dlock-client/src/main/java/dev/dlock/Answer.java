package dev.dlock;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import io.netty.handler.codec.http.EmptyHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;

/**
 * How an HTTP request ended.
 *
 * @param code 0 if there was no answer, for the given cause
 */
record Answer(int code, JsonNode body, String text, HttpHeaders headers, Throwable cause) {
    static Answer none(Throwable cause) {
        return new Answer(0, MissingNode.getInstance(), "", EmptyHttpHeaders.INSTANCE, cause);
    }

    boolean isSuccess() {
        return code / 100 == 2;
    }

    /** A 404 from a proxy, for an unknown route or for the namespace proves nothing about the object of a path. */
    boolean saysAbsent(String path) {
        JsonNode about = body.path("details");
        String object = "/" + about.path("kind").asText() + "/" + about.path("name").asText();
        return code == 404 && path.split("\\?")[0].endsWith(object);
    }
}
