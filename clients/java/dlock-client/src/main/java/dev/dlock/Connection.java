package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.handler.timeout.IdleStateEvent;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** One HTTP/1.1 connection, for one request at a time. Nothing blocks, and nothing is sent again. */
@ChannelHandler.Sharable
final class Connection extends SimpleChannelInboundHandler<HttpObject> {
    /** The connection could not be made, so the server has seen no request. */
    static final class NotSent extends IOException {
        private static final long serialVersionUID = 1;

        NotSent(Throwable cause) {
            super(cause);
        }
    }

    final Identity identity;
    private final CompletableFuture<Void> closing = new CompletableFuture<>();
    private final CompletableFuture<Channel> opening;
    private volatile Reading reading;

    /** The answer to one request, as it comes in on this channel. */
    private static final class Reading {
        final CompletableFuture<Answer> answer = new CompletableFuture<>();
        final ByteArrayOutputStream body = new ByteArrayOutputStream();
        IntFunction<Consumer<String>> onStatus;
        Channel channel;
        HttpResponse head;
        Consumer<String> lines;
    }

    Connection(Route route, Identity identity) {
        this.identity = identity;
        opening = route.open(identity, this, closing);
    }

    /** For a status, {@code onStatus} gives what takes each line of the body as it comes, or null for a whole body. */
    CompletableFuture<Answer> send(HttpRequest request, IntFunction<Consumer<String>> onStatus) {
        var next = new Reading();
        next.onStatus = onStatus;
        opening.thenAccept(channel -> {
            next.channel = channel;
            reading = next;
            channel.writeAndFlush(request).addListener(written -> {
                if (!written.isSuccess()) fail(channel, written.cause());
            });
        }).exceptionally(failure -> {
            next.answer.complete(Answer.none(new NotSent(failure)));
            return null;
        });
        return next.answer;
    }

    /** Ask only after an answer. */
    boolean isReusable() {
        return !closing.isDone() && opening.join().isActive();
    }

    void close() {
        closing.complete(null);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject part) throws IOException {
        Reading now = reading;
        if (now == null || now.answer.isDone()) throw new IOException("an answer came with no request");
        if (part.decoderResult().isFailure()) throw new IOException("the answer is not HTTP/1.1");
        if (part instanceof HttpResponse head && head.status().code() >= 200) {
            now.head = head;
            now.lines = now.onStatus.apply(head.status().code());
        }
        if (now.head == null || !(part instanceof HttpContent content)) return;
        for (byte next : ByteBufUtil.getBytes(content.content())) {
            now.body.write(next);
            if (now.lines == null || next != '\n') continue;
            now.lines.accept(now.body.toString(UTF_8));
            now.body.reset();
        }
        if (!(part instanceof LastHttpContent)) return;
        String text = now.body.toString(UTF_8);
        reading = null;
        if (!HttpUtil.isKeepAlive(now.head)) close();
        now.answer.complete(new Answer(now.head.status().code(), Json.parse(text), text, now.head.headers(), null));
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof IdleStateEvent) close();
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        fail(context.channel(), new IOException("the connection closed before the end of the answer"));
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        fail(context.channel(), cause);
    }

    /** The channel may be that of an address which was tried in vain. */
    private void fail(Channel channel, Throwable cause) {
        Reading now = reading;
        if (now != null && now.channel == channel) now.answer.complete(Answer.none(cause));
        if (channel.isOpen()) channel.close();
    }
}
