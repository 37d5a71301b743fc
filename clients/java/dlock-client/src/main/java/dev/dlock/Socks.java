package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;

/** The client's side of SOCKS5. The JDK's own takes a password only from an Authenticator for the whole JVM. */
final class Socks {
    private static final int VERSION = 5;
    private static final int NO_LOGIN = 0;
    private static final int PASSWORD = 2;
    private static final int CONNECT = 1;
    private static final int IPV4 = 1;
    private static final int NAME = 3;
    private static final int IPV6 = 4;

    private Socks() {}

    /** Has the proxy at the other end of this socket connect to the target, whose name the proxy looks up. */
    static void connect(Socket socket, Proxy proxy, URI target) throws IOException {
        var in = new DataInputStream(socket.getInputStream());
        send(socket, VERSION, proxy.user() == null ? "\0" : "\0\2");
        int method = in.readUnsignedShort() & 0xff;
        if (method == PASSWORD && proxy.user() != null) {
            send(socket, 1, proxy.user(), proxy.password());
            method = in.readUnsignedShort() & 0xff;
        }
        if (method != NO_LOGIN) throw new IOException("proxy authorization required: check its user and password");
        InetAddress ip = Proxy.ip(Route.host(target));
        Object address = ip == null ? Route.host(target) : ip.getAddress();
        int type = ip == null ? NAME : ip.getAddress().length == 4 ? IPV4 : IPV6;
        send(socket, VERSION, CONNECT, 0, type, address, Route.port(target) >> 8, Route.port(target));
        int reply = in.readInt();
        if ((reply >> 16 & 0xff) != 0) throw new IOException("the proxy answered " + (reply >> 16 & 0xff));
        int boundType = reply & 0xff;
        in.readFully(new byte[(boundType == NAME ? in.readUnsignedByte() : boundType == IPV4 ? 4 : 16) + 2]);
    }

    /** A number is one byte, and a text follows its length. */
    private static void send(Socket socket, Object... fields) throws IOException {
        var message = new ByteArrayOutputStream();
        for (Object field : fields) {
            if (field instanceof Integer number) message.write(number);
            if (field instanceof byte[] bytes) message.writeBytes(bytes);
            if (field instanceof String text) {
                message.write(Text.bytes(text));
                message.writeBytes(text.getBytes(UTF_8));
            }
        }
        message.writeTo(socket.getOutputStream());
    }
}
