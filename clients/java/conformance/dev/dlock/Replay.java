package dev.dlock;

import static dev.dlock.Time.NEVER;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Feeds the conformance suite's traces to the contender, and prints what it makes of each line. */
final class Replay {
    private record Sent(Call call, long at) {}

    private final List<Sent> calls = new ArrayList<>();
    private Contender contender;

    public static void main(String[] args) throws IOException {
        var replay = new Replay();
        var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        try (var out = new PrintStream(new BufferedOutputStream(System.out), false, UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                JsonNode input = Json.parse(line);
                replay.give(input, input.get("now").asLong());
                out.println(replay.poll(input.get("now").asLong()));
                if (!lines.ready()) out.flush();
            }
        }
    }

    private void give(JsonNode input, long now) {
        switch (input.get("do").asText()) {
            case "file", "adopt" -> {
                calls.clear();
                contender = new Contender(new Terms(new Spec((ObjectNode) input.get("spec")), true,
                        input.get("began").asLong(), input.get("refiled").asBoolean(), input.get("jitter").asInt(),
                        "the-server"), input.hasNonNull("claim") ? new Claim(input.get("claim")) : null, now);
            }
            case "answer" -> {
                Sent sent = calls.get(input.get("call").asInt());
                contender.answer(sent.call, sent.at, reply(input), now);
            }
            case "observe" -> contender.observe(new Claim(input.get("claim")), input.path("deleted").asBoolean());
            case "part" -> contender.part(new Parting(constant(Parting.Kind.class, input.get("parting")),
                    input.path("reason").textValue(), input.get("patience").asLong()));
            case "extend" -> contender.extendTtl(Span.parse(input.get("ttl").asText()), now);
            case "watchDenied" -> contender.noteWatchDenial(problem(input.get("error")));
            case "slack" -> contender.noteSlack(input.get("slack").asLong());
            case "callOff" -> contender.callOff(Problem::deleted);
            case "distrustWatch" -> contender.distrustWatch();
            default -> Checks.require(input.get("do").asText().equals("wait"), "no such input: " + input);
        }
    }

    private ObjectNode poll(long now) {
        ObjectNode outcome = Json.object();
        ArrayNode actions = outcome.putArray("actions");
        contender.poll(now).forEach(action -> describe(action, now, actions.addObject()));
        outcome.put("wake", timer(contender.nextWake(now)));
        outcome.put("filing", contender.isFiling()).put("done", contender.isDone());
        if (contender.claim() != null) outcome.put("version", contender.claim().version);
        HoldState hold = contender.hold();
        if (hold != null) {
            outcome.putObject("hold").put("deadline", timer(hold.deadline())).put("cutShort", hold.isCutShort(now))
                    .set("lost", describe(hold.lost()));
        }
        return outcome;
    }

    private void describe(Action action, long now, ObjectNode into) {
        String name = action.getClass().getSimpleName();
        into.put("action", Character.toLowerCase(name.charAt(0)) + name.substring(1));
        if (action instanceof Action.Send send) {
            calls.add(new Sent(send.call(), now));
            describe(send.call(), into.put("timeout", send.timeout()).put("canWait", send.canWait()));
        }
        if (action instanceof Action.Granted it) into.set("token", it.claim().status.get("token"));
        if (action instanceof Action.Failed it) into.set("error", describe(it.problem()));
        if (action instanceof Action.Extended it) into.set("error", describe(it.problem()));
        if (action instanceof Action.Parted it) into.set("error", describe(it.problem()));
        if (action instanceof Action.Reported it) {
            into.put("receipt", it.receipt() == null ? null : word(it.receipt())).set("error", describe(it.problem()));
        }
    }

    private static void describe(Call call, ObjectNode into) {
        into.put("call", call.getClass().getSimpleName());
        if (call instanceof Call.Create it) into.put("waitTimeout", it.spec().text("waitTimeout"));
        if (call instanceof Call.Renew it) into.put("ttl", Objects.toString(it.ttl(), null));
        if (call instanceof Call.KeepPlace it) into.put("version", it.claim().version);
        if (call instanceof Call.Delete it) into.put("version", it.claim().version);
        if (call instanceof Call.Abandon it) into.put("reason", it.reason());
    }

    private static ObjectNode describe(Problem problem) {
        if (problem == null) return null;
        return Json.object().put("kind", word(problem.kind())).put("message", problem.message())
                .put("reason", problem.reason()).put("holder", problem.holder());
    }

    private static Reply reply(JsonNode input) {
        if (input.has("claim")) return new Reply.Found(new Claim(input.get("claim")));
        if (input.has("heartbeat")) return new Reply.Heartbeat(input.get("heartbeat").asText());
        if (input.has("missing")) return new Reply.Missing();
        if (input.has("deleted")) return new Reply.Deleted();
        JsonNode failed = input.get("failed");
        return new Reply.Failure(constant(Reply.Kind.class, failed.get("kind")), problem(failed.get("error")),
                failed.path("firstContact").asBoolean(), failed.path("retryAfter").asLong());
    }

    private static Problem problem(JsonNode error) {
        return new Problem(constant(Problem.Kind.class, error.get("kind")), error.get("message").asText(),
                error.path("reason").textValue(), error.path("holder").textValue(), null);
    }

    private static Long timer(long moment) {
        return moment == NEVER ? null : moment;
    }

    private static <E extends Enum<E>> E constant(Class<E> type, JsonNode word) {
        return Stream.of(type.getEnumConstants()).filter(it -> word(it).equals(word.asText())).findAny().orElseThrow();
    }

    /** ALREADY_DONE is AlreadyDone in Rust. */
    private static String word(Enum<?> constant) {
        return Stream.of(constant.name().split("_"))
                .map(part -> part.charAt(0) + part.substring(1).toLowerCase(Locale.ROOT)).collect(Collectors.joining());
    }
}
