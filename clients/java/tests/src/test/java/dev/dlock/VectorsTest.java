package dev.dlock;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import org.junit.jupiter.api.Test;

/** The names and durations that all clients must agree on. */
class VectorsTest {
    @Test
    void namesMapToTheSameObjects() throws IOException {
        for (JsonNode name : vectors("names")) {
            assertEquals(name.get("object").asText(), Names.lockObject(Checks.lockName(name.get("text").asText())));
        }
    }

    @Test
    void badNamesAreRejected() throws IOException {
        for (JsonNode name : vectors("badNames")) {
            assertThrows(InvalidException.class, () -> Checks.lockName(name.asText()), name.toString());
        }
        assertThrows(InvalidException.class, () -> Checks.lockName("half of \ud83d"));
    }

    @Test
    void durationsAreWrittenAlike() throws IOException {
        for (JsonNode duration : vectors("writtenDurations")) {
            Duration length = Duration.ofNanos(duration.get("nanos").asLong());
            assertEquals(duration.get("text").asText(), Span.of("timeout", length).text());
        }
        for (JsonNode nanos : vectors("unwritableDurations")) {
            assertThrows(InvalidException.class, () -> Span.of("timeout", Duration.ofNanos(nanos.asLong())));
        }
        assertThrows(InvalidException.class, () -> Span.of("timeout", ChronoUnit.FOREVER.getDuration()));
    }

    @Test
    void durationsAreReadAlike() throws IOException {
        for (JsonNode duration : vectors("readDurations")) {
            assertEquals(duration.get("nanos").asLong(), Span.parse(duration.get("text").asText()).nanos());
        }
        for (JsonNode text : vectors("unreadableDurations")) {
            assertThrows(IllegalArgumentException.class, () -> Span.parse(text.asText()), text.toString());
        }
    }

    private static JsonNode vectors(String kind) throws IOException {
        Path file = Path.of(System.getProperty("basedir"), "../../vectors.json");
        JsonNode vectors = Json.parse(Files.readString(file)).path(kind);
        assertFalse(vectors.isEmpty(), kind);
        return vectors;
    }
}
