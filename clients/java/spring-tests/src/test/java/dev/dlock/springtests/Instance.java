package dev.dlock.springtests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A process that runs one of the applications in shop/. */
final class Instance implements AutoCloseable {
    private static final Path BUILDS = Path.of(System.getProperty("basedir"), "shop", "target");

    private final Path log = Files.createTempFile("dlock-instance", ".log");
    private final Process process;

    Instance(String boot, String main, String... arguments) throws IOException {
        this(boot, main, Cluster.kubeconfig(), jar -> true, arguments);
    }

    Instance(String boot, String main, Path kubeconfig, Predicate<String> hasJar, String... arguments)
            throws IOException {
        String jars = Stream.of(Files.readString(BUILDS.resolve(boot).resolve("classpath")).split(File.pathSeparator))
                .filter(jar -> hasJar.test(Path.of(jar).getFileName().toString()))
                .collect(Collectors.joining(File.pathSeparator));
        var command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-cp", BUILDS.resolve(boot).resolve("classes") + File.pathSeparator + jars, "shop." + main,
                "--spring.main.banner-mode=off", "--logging.level.root=warn"));
        command.addAll(List.of(arguments));
        var builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
        builder.environment().put("KUBECONFIG", kubeconfig.toString());
        process = builder.start();
    }

    /** The versions of Spring Boot that hack/clients/spring.sh has built for, oldest first. */
    static List<String> boots() {
        return List.of(System.getProperty("boots").split(","));
    }

    void tell(String command) throws IOException {
        process.getOutputStream().write((command + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    /** When it has said this, in milliseconds of the machine's clock. */
    List<Long> times(String event) throws IOException {
        return Files.readString(log).lines().filter(line -> line.startsWith("@"))
                .map(line -> line.substring(1).split(" ", 2)).filter(parts -> parts[parts.length - 1].equals(event))
                .map(parts -> Long.valueOf(parts[0])).toList();
    }

    /** When it first said this. */
    long await(String event) throws Exception {
        try {
            Cluster.eventually("it said: " + event, () -> !process.isAlive() || !times(event).isEmpty());
            assertTrue(!times(event).isEmpty(), "it exited before it said: " + event);
        } catch (AssertionError failure) {
            throw new AssertionError(failure.getMessage() + "\n" + Files.readString(log), failure);
        }
        return times(event).get(0);
    }

    /** Sends SIGTERM, as Kubernetes does. */
    void terminate() {
        process.toHandle().destroy();
    }

    @Override
    public void close() throws IOException {
        process.destroyForcibly().onExit().join();
        Files.delete(log);
    }
}
