package dev.dlock;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.timeout.IdleStateHandler;
import io.netty.util.concurrent.Future;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Netty's threads for one route. They end soon after its last channel, and the next one starts them again. */
final class Dialer {
    private static final int THREADS = 2;
    private static final int LINGER_SECONDS = 3;
    /** Load balancers forget an idle connection after a few minutes, and some tell nobody. */
    private static final int LONGEST_IDLE_SECONDS = 180;

    private final Map<String, CompletableFuture<List<InetAddress>>> lookups = new ConcurrentHashMap<>();
    private EventLoopGroup threads;
    private int channels;

    static <T> CompletableFuture<T> stage(Future<?> step, T result) {
        var stage = new CompletableFuture<T>();
        step.addListener(done -> {
            if (!done.isSuccess()) stage.completeExceptionally(done.cause());
            stage.complete(result);
        });
        return stage;
    }

    /** The JDK's look-up blocks, so all who need a name meanwhile share one. */
    CompletableFuture<List<InetAddress>> lookUp(String host) {
        if (Proxy.ip(host) != null) return CompletableFuture.completedFuture(List.of(Proxy.ip(host)));
        return lookups.compute(host, (name, last) -> last != null && !last.isDone() ? last
                : CompletableFuture.completedFuture(name).thenApplyAsync(Dialer::addresses, Loop.BLOCKING));
    }

    /** A channel that is not connected yet. */
    synchronized CompletableFuture<Channel> newChannel() {
        if (threads == null) threads = new NioEventLoopGroup(THREADS, Loop.daemons("dlock-io"));
        var idle = new IdleStateHandler(0, 0, LONGEST_IDLE_SECONDS);
        ChannelFuture made = new Bootstrap().group(threads).channel(NioSocketChannel.class).handler(idle).register();
        channels++;
        // A channel that could not be made, such as for want of file descriptors, never closes.
        var stage = stage(made, made.channel());
        stage.thenCompose(it -> stage(it.closeFuture(), it)).whenComplete((closed, failure) -> forget());
        return stage;
    }

    private synchronized void forget() {
        if (--channels == 0) threads.schedule(this::endIfUnused, LINGER_SECONDS, TimeUnit.SECONDS);
    }

    private synchronized void endIfUnused() {
        if (channels > 0 || threads == null) return;
        threads.shutdownGracefully(0, 0, TimeUnit.SECONDS);
        threads = null;
    }

    private static List<InetAddress> addresses(String host) {
        try {
            return List.of(InetAddress.getAllByName(host));
        } catch (UnknownHostException unknown) {
            throw new UncheckedIOException(unknown);
        }
    }
}
