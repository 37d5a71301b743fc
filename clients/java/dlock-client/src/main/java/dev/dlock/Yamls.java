package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.nodes.Tag;
import org.yaml.snakeyaml.representer.Representer;
import org.yaml.snakeyaml.resolver.Resolver;

/** Reading a kubeconfig as loosely as kubectl does, and writing it back. */
final class Yamls {
    /** A password such as 12e4567 or 007 stays text. */
    private static final class Plain extends Resolver {
        @Override
        protected void addImplicitResolvers() {
            addImplicitResolver(Tag.BOOL, BOOL, "yYnNtTfFoO");
            addImplicitResolver(Tag.INT, Pattern.compile("0|-?[1-9][0-9]*"), "-0123456789");
            addImplicitResolver(Tag.MERGE, MERGE, "<");
            addImplicitResolver(Tag.NULL, NULL, "~nN\0");
            addImplicitResolver(Tag.NULL, EMPTY, null);
        }
    }

    private Yamls() {}

    /** The documents of a file. An error gives only the place, because the text there may be a secret. */
    static List<JsonNode> read(Path file) throws IOException {
        byte[] bytes = Files.readAllBytes(file);
        // JSON may have tabs where YAML may not.
        JsonNode json = Json.parse(new String(bytes, UTF_8));
        List<JsonNode> documents = json.isObject() ? List.of(json) : parse(bytes);
        if (documents.stream().allMatch(JsonNode::isObject)) return documents;
        throw new IOException("it is not valid: a kubeconfig is a YAML mapping of clusters, users and contexts");
    }

    static String write(List<JsonNode> documents) {
        var options = new DumperOptions();
        options.setDefaultFlowStyle(DumperOptions.FlowStyle.BLOCK);
        var plain = documents.stream().map(document -> Json.MAPPER.convertValue(document, Object.class));
        return new Yaml(options).dumpAll(plain.iterator());
    }

    private static List<JsonNode> parse(byte[] bytes) throws IOException {
        var limits = new LoaderOptions();
        limits.setCodePointLimit(Integer.MAX_VALUE);
        var unused = new DumperOptions();
        var yaml = new Yaml(new SafeConstructor(limits), new Representer(unused), unused, limits, new Plain());
        List<JsonNode> documents = new ArrayList<>();
        try {
            for (Object document : yaml.loadAll(new ByteArrayInputStream(bytes))) {
                if (document != null) documents.add(Json.MAPPER.valueToTree(document));
            }
            return documents;
        } catch (RuntimeException failure) {
            var at = failure instanceof MarkedYAMLException marked ? marked.getProblemMark() : null;
            throw new IOException("it is not valid YAML"
                    + (at == null ? "" : " at line " + (at.getLine() + 1) + ", column " + (at.getColumn() + 1)));
        }
    }
}
