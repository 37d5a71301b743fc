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
    private final ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    Relay(int target) throws IOException {
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                var server = new Socket(listener.getInetAddress(), target);
                sockets.addAll(List.of(client, server));
                inBackground(() -> client.getInputStream().transferTo(server.getOutputStream()));
                inBackground(() -> server.getInputStream().transferTo(client.getOutputStream()));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    void close() throws IOException {
        listener.close();
        for (Socket socket : sockets) socket.close();
    }
}
