package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.proxy.ProxyHandler;
import io.netty.handler.ssl.SslHandler;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;

/** The way to one server: directly or through a proxy, with TLS or without. Any thread may use it. */
final class Route {
    /** Many Pods have a proxy that cannot reach their own cluster, so a direct connection gets this head start. */
    private static final int DIRECT_MILLIS = 300;
    /** How long one of a host's addresses may take, if it has another. */
    private static final int NEXT_ADDRESS_MILLIS = 1000;
    private static final int LONGEST_HEAD = 1 << 16;

    /** A channel that has reached the server. Its TLS, which may be null, has yet to be checked. */
    private record Way(Channel channel, SslHandler tls, Trust trust) {
        CompletableFuture<Channel> secured() {
            return trust.checked(tls, channel);
        }
    }

    private final URI url;
    private final String serverName;
    private final Trust trust;
    private final Proxy proxy;
    private final boolean isProxyOptional;
    private final Dialer dialer = new Dialer();
    private Identity lastIdentity;
    private SSLContext lastContext;

    /** The name to expect in the server's certificate, and the proxy, may be null. */
    Route(URI url, String serverName, Trust trust, Proxy proxy, boolean isProxyOptional) {
        this.url = url;
        this.serverName = serverName != null ? serverName : host(url);
        this.trust = trust;
        this.proxy = proxy;
        this.isProxyOptional = isProxyOptional;
    }

    static boolean isTls(URI url) {
        return url.getScheme().equalsIgnoreCase("https");
    }

    /** Without the brackets of an IPv6 address. */
    static String host(URI url) {
        return url.getHost().replace("[", "").replace("]", "").toLowerCase(Locale.ROOT);
    }

    static int port(URI url) {
        if (url.getPort() >= 0) return url.getPort();
        return url.getScheme().startsWith("socks") ? 1080 : isTls(url) ? 443 : 80;
    }

    static String address(URI url) {
        return url.getHost() + ":" + port(url);
    }

    /** Netty and TLS take a while to set up, which the first acquire should not wait for. */
    void prepare(Identity identity) {
        dialer.newChannel().thenAccept(Channel::close);
        // TLS begins by itself on a channel that leads nowhere.
        var rehearsal = new EmbeddedChannel(trust.secure("nowhere", 0, context(identity)), new HttpClientCodec());
        rehearsal.pipeline().firstContext().close();
        rehearsal.releaseOutbound();
    }

    /** A channel that is ready for a request, with the reader last in its pipeline. It closes on {@code closing}. */
    CompletableFuture<Channel> open(Identity identity, ChannelHandler reader, CompletableFuture<?> closing) {
        Consumer<Channel> setUp = channel -> {
            if (isTls(url)) channel.pipeline().addLast("tls", trust.secure(serverName, port(url), context(identity)));
            channel.pipeline().addLast(new HttpClientCodec(LONGEST_HEAD, LONGEST_HEAD, LONGEST_HEAD), reader);
            closing.thenRun(() -> {
                if (channel.isOpen()) channel.close();
            });
        };
        if (proxy == null || !isProxyOptional) return dial(proxy, 0, setUp).thenCompose(Way::secured);
        return dial(null, DIRECT_MILLIS, setUp).exceptionallyCompose(notDirectly -> dial(proxy, 0, setUp))
                .exceptionallyCompose(notByProxy -> dial(null, 0, setUp)).thenCompose(Way::secured);
    }

    /** A request for what follows the server's own path. The body may be null. */
    HttpRequest request(String method, String rest, HttpHeaders headers, String body) {
        String host = url.getRawAuthority().replaceFirst(".*@", "");
        String path = (url.getRawPath() + rest).replaceFirst("^/?", isForwarded() ? "http://" + host + "/" : "/");
        var request = new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.valueOf(method), path,
                Unpooled.wrappedBuffer(Objects.toString(body, "").getBytes(UTF_8)));
        request.headers().add("Host", host).add(headers);
        if (body != null) HttpUtil.setContentLength(request, request.content().readableBytes());
        if (isForwarded()) request.headers().add(proxy.headers());
        return request;
    }

    /** Without any password. */
    @Override
    public String toString() {
        return url.getScheme() + "://" + address(url) + (proxy == null ? "" : " by way of " + proxy);
    }

    /** Most proxies open a tunnel only for TLS. */
    private boolean isForwarded() {
        return proxy != null && !proxy.isSocks() && !isTls(url);
    }

    /** One context for each identity, since a resumed TLS session keeps the certificate that it began with. */
    private synchronized SSLContext context(Identity identity) {
        if (lastIdentity == null || !lastIdentity.isSameAs(identity)) {
            lastContext = trust.context(identity);
            lastIdentity = identity;
        }
        return lastContext;
    }

    /** The proxy may be null. A limit of zero is none. */
    private CompletableFuture<Way> dial(Proxy by, int limitMillis, Consumer<Channel> setUp) {
        URI to = by == null ? url : by.url();
        return dialer.lookUp(host(to)).thenCompose(addresses -> {
            CompletableFuture<Way> way = CompletableFuture.failedFuture(new UnknownHostException(host(to)));
            for (int i = 0; i < addresses.size(); i++) {
                var address = new InetSocketAddress(addresses.get(i), port(to));
                int limit = limitMillis == 0 && i + 1 < addresses.size() ? NEXT_ADDRESS_MILLIS : limitMillis;
                way = way.exceptionallyCompose(earlier -> dialer.newChannel().thenCompose(channel -> {
                    channel.config().setConnectTimeoutMillis(limit);
                    return connect(channel, by, address, setUp).whenComplete((made, failure) -> {
                        if (failure != null && channel.isOpen()) channel.close();
                    });
                }));
            }
            return way;
        });
    }

    private CompletableFuture<Way> connect(Channel channel, Proxy by, InetSocketAddress next, Consumer<Channel> setUp) {
        SslHandler outer = by == null || !isTls(by.url()) ? null
                : trust.secure(host(by.url()), next.getPort(), trust.context(Identity.NOBODY));
        ProxyHandler tunnel = by == null || isForwarded() ? null : by.tunnel(next);
        Stream.of(outer, tunnel).filter(Objects::nonNull).forEach(channel.pipeline()::addLast);
        setUp.accept(channel);
        var way = new Way(channel, (SslHandler) channel.pipeline().get("tls"), trust);
        // The proxy looks the server's name up.
        InetAddress ip = Proxy.ip(host(url));
        var server = ip == null
                ? InetSocketAddress.createUnresolved(host(url), port(url)) : new InetSocketAddress(ip, port(url));
        var connected = Dialer.stage(channel.connect(tunnel == null ? next : server), way)
                .thenCompose(it -> trust.checked(outer, way));
        return tunnel == null ? connected : connected.thenCompose(it -> Dialer.stage(tunnel.connectFuture(), way));
    }
}
