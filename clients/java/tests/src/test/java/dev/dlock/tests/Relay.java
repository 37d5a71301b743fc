package dev.dlock.tests;

import static dev.dlock.tests.Cluster.inBackground;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Passes connections on to a port of this machine, until it is closed. */
final class Relay {
    private final ServerSocket listener = new ServerSocket(0, 1000, InetAddress.getByName("127.0.0.1"));
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();
    private final List<Socket> unanswered = new CopyOnWriteArrayList<>();
    private volatile boolean isFrozen;

    Relay(int target) throws IOException {
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                if (isFrozen) {
                    unanswered.add(client);
                    continue;
                }
                var server = new Socket(listener.getInetAddress(), target);
                sockets.addAll(List.of(client, server));
                inBackground(() -> copy(client, server));
                inBackground(() -> copy(server, client));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    /** From now on it takes connections and bytes, and passes nothing on. */
    void freeze() {
        isFrozen = true;
    }

    int connectionsSinceFreeze() {
        return unanswered.size();
    }

    void close() throws IOException {
        listener.close();
        for (Socket socket : sockets) socket.close();
        for (Socket socket : unanswered) socket.close();
    }

    private Void copy(Socket from, Socket to) throws IOException {
        byte[] bytes = new byte[8192];
        for (int length; (length = from.getInputStream().read(bytes)) >= 0; ) {
            if (!isFrozen) to.getOutputStream().write(bytes, 0, length);
        }
        return null;
    }
}
