package shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.function.Consumer;

/** How a test and its application talk. */
final class Console {
    private Console() {}

    static void say(String event) {
        System.out.println("@" + System.currentTimeMillis() + " " + event);
    }

    /** Exits when the input ends, so that no application outlives its test. */
    static void obey(Consumer<String> command) {
        say("ready");
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(command);
        System.exit(0);
    }
}
