package dev.dlock.springtests;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A way to the tests' API server that can be cut. It then drops all bytes in silence, as a broken network does. */
final class Relay implements Closeable {
    final Path kubeconfig;
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private volatile boolean isCut;

    Relay(Path folder) throws Exception {
        String url = Cluster.kubectl("config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}");
        String own = "https://" + listener.getInetAddress().getHostAddress() + ":" + listener.getLocalPort();
        kubeconfig = Files.writeString(folder.resolve("kubeconfig"),
                Files.readString(Cluster.kubeconfig()).replace(url, own));
        URI server = URI.create(url);
        threads.submit((Callable<Void>) () -> {
            while (true) {
                Socket near = listener.accept();
                sockets.add(near);
                var far = new Socket(server.getHost(), server.getPort());
                sockets.add(far);
                threads.submit(() -> copy(near, far));
                threads.submit(() -> copy(far, near));
            }
        });
    }

    void cut() {
        isCut = true;
    }

    /** The connections that lost bytes are of no more use. */
    void mend() throws IOException {
        isCut = false;
        for (Socket socket = sockets.poll(); socket != null; socket = sockets.poll()) socket.close();
    }

    @Override
    public void close() throws IOException {
        listener.close();
        mend();
        threads.shutdown();
    }

    private Void copy(Socket from, Socket to) throws IOException {
        to.setTcpNoDelay(true);
        byte[] bytes = new byte[8192];
        for (int count; (count = from.getInputStream().read(bytes)) >= 0;) {
            if (!isCut) to.getOutputStream().write(bytes, 0, count);
        }
        if (!isCut) to.close();
        return null;
    }
}
