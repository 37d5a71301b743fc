package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One HTTP/1.1 connection, which opens at its first request. One thread at a time blocks on it, and any may close it.
 *
 * <p>The JDK's client cannot expect another name in a certificate, use a SOCKS or TLS proxy, or give a proxy a password
 * without a setting for the whole JVM.
 */
final class Connection implements AutoCloseable {
    private static final int LONGEST_LINE = 1 << 16;
    /** How long one of a host's addresses may take, if it has another. */
    private static final int NEXT_ADDRESS_MILLIS = 1000;
    private static final Pattern STATUS = Pattern.compile("HTTP/1\\.\\d (\\d{3}).*");
    private static final Pattern NAME = Pattern.compile("[\\w!#$%&'*+.^`|~-]+");

    /** The connection could not be made, so the server has seen no request. */
    static final class NotSent extends IOException {
        private static final long serialVersionUID = 1;

        NotSent(Throwable cause) {
            super(cause);
        }
    }

    /** An answer's status and headers, whose names are in lower case. */
    record Head(int code, Map<String, String> headers) {
        static Head read(InputStream in) throws IOException {
            Matcher status = STATUS.matcher(line(in));
            if (!status.matches()) throw new IOException("the answer is not HTTP/1.1");
            Map<String, String> headers = new HashMap<>();
            for (String line = line(in); !line.isEmpty(); line = line(in)) {
                String[] parts = line.split(":", 2);
                headers.put(parts[0].toLowerCase(Locale.ROOT), parts[parts.length - 1].strip());
            }
            int code = Integer.parseInt(status.group(1));
            return code < 200 ? read(in) : new Head(code, headers);
        }

        /** Empty if there is none. */
        String get(String name) {
            return headers.getOrDefault(name, "");
        }
    }

    final Identity identity;
    private final Route route;
    private final int silenceMillis;
    private volatile SocketChannel channel;
    private volatile boolean isClosed;
    private Socket socket;
    private InputStream in;

    /** It fails after this much silence, or never for zero. */
    Connection(Route route, Identity identity, int silenceMillis) {
        this.route = route;
        this.identity = identity;
        this.silenceMillis = silenceMillis;
    }

    /** One line of a request. */
    static String header(String name, String value) {
        if (!NAME.matcher(name).matches() || value.chars().anyMatch(c -> c < ' ' && c != '\t')) {
            throw Settings.unusable("the header " + name + " has a character that no header has");
        }
        return name + ": " + value + "\r\n";
    }

    /** The path follows the route's own. The body may be null. */
    Head send(String method, String path, String headers, String body) throws IOException {
        try {
            if (socket == null) socket = route.open(this::dial, identity);
        } catch (IOException | RuntimeException failure) {
            throw new NotSent(failure);
        }
        if (in == null) in = new BufferedInputStream(socket.getInputStream());
        String rest = body == null ? "\r\n" : "Content-Length: " + Text.bytes(body) + "\r\n\r\n" + body;
        socket.getOutputStream().write((route.requestLines(method, path) + headers + rest).getBytes(UTF_8));
        return Head.read(in);
    }

    String text(Head head) throws IOException {
        var body = new ByteArrayOutputStream();
        copyBody(head, body);
        return body.toString(UTF_8);
    }

    /** Gives each line of the body as it comes. */
    void lines(Head head, Consumer<String> reader) throws IOException {
        var line = new ByteArrayOutputStream();
        copyBody(head, new OutputStream() {
            @Override
            public void write(int next) {
                line.write(next);
                if (next != '\n') return;
                reader.accept(line.toString(UTF_8));
                line.reset();
            }
        });
    }

    /** Whether it can take another request. A server that has hung up meanwhile has left something to read. */
    boolean isReusable() {
        try {
            channel.configureBlocking(false);
            boolean isQuiet = channel.read(ByteBuffer.allocate(1)) == 0;
            channel.configureBlocking(true);
            return isQuiet;
        } catch (IOException closed) {
            return false;
        }
    }

    /** It does not block, and ends any call that does. */
    @Override
    public void close() {
        isClosed = true;
        try {
            if (channel != null) channel.close();
        } catch (IOException failure) {
            Loop.LOG.log(Level.DEBUG, "cannot close a connection", failure);
        }
    }

    private Socket dial(URI to, int limitMillis) throws IOException {
        InetAddress[] addresses = InetAddress.getAllByName(Route.host(to));
        for (int tried = 1; true; tried++) {
            if (channel != null) channel.close();
            channel = SocketChannel.open();
            if (isClosed) channel.close();
            int limit = limitMillis > 0 ? limitMillis : tried < addresses.length ? NEXT_ADDRESS_MILLIS : silenceMillis;
            try {
                Socket plain = channel.socket();
                plain.setTcpNoDelay(true);
                plain.setSoTimeout(silenceMillis);
                plain.connect(new InetSocketAddress(addresses[tried - 1], Route.port(to)), limit);
                return plain;
            } catch (IOException | IllegalArgumentException failure) {
                if (tried == addresses.length) throw failure;
            }
        }
    }

    private void copyBody(Head head, OutputStream out) throws IOException {
        if (head.get("transfer-encoding").equalsIgnoreCase("chunked")) {
            while (copy(Integer.parseInt(line(in).split(";")[0].strip(), 16), out) > 0) line(in);
            while (!line(in).isEmpty()) continue;
        } else if (!head.get("content-length").isEmpty()) {
            copy(Integer.parseInt(head.get("content-length")), out);
        } else if (head.code != 204) {
            in.transferTo(out);
        }
        if (head.get("connection").equalsIgnoreCase("close")) close();
    }

    private int copy(int length, OutputStream out) throws IOException {
        byte[] bytes = in.readNBytes(length);
        if (bytes.length < length) throw new EOFException("the connection closed in the middle of the answer");
        out.write(bytes);
        return length;
    }

    private static String line(InputStream in) throws IOException {
        var line = new StringBuilder();
        for (int next = in.read(); next != '\n'; next = in.read()) {
            if (next < 0) throw new EOFException("the connection closed before the answer");
            if (line.length() == LONGEST_LINE) throw new IOException("the answer is not HTTP/1.1");
            if (next != '\r') line.append((char) next);
        }
        return line.toString();
    }
}
