package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.util.Locale;
import javax.net.ssl.SSLSocketFactory;

/** The way to one server: directly or through a proxy, with TLS or without. Any thread may use it. */
final class Route {
    /** Many Pods have a proxy that cannot reach their own cluster, so a direct connection gets this head start. */
    private static final int DIRECT_MILLIS = 300;

    /** Opens a TCP connection. A limit of zero is none. */
    interface Dialer {
        Socket dial(URI to, int limitMillis) throws IOException;
    }

    private final URI url;
    private final String serverName;
    private final Trust trust;
    private final Proxy proxy;
    private final boolean isProxyOptional;
    private Identity lastIdentity;
    private SSLSocketFactory lastSockets;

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

    Socket open(Dialer dialer, Identity identity) throws IOException {
        Socket socket = proxy == null ? dialer.dial(url, 0) : isProxyOptional ? eitherWay(dialer) : byProxy(dialer);
        return isTls(url) ? trust.secure(socket, serverName, port(url), sockets(identity)) : socket;
    }

    /** The first lines of a request for what follows the server's own path. */
    String requestLines(String method, String rest) {
        String host = url.getRawAuthority().replaceFirst(".*@", "");
        String path = url.getRawPath() + rest;
        return method + " " + (isForwarded() ? "http://" + host : "") + (path.startsWith("/") ? "" : "/") + path
                + " HTTP/1.1\r\nHost: " + host + "\r\n" + (isForwarded() ? proxy.header() : "");
    }

    /** One factory for each identity, since a resumed TLS session keeps the certificate that it began with. */
    synchronized SSLSocketFactory sockets(Identity identity) {
        if (lastIdentity == null || !lastIdentity.isSameAs(identity)) {
            lastSockets = trust.sockets(identity);
            lastIdentity = identity;
        }
        return lastSockets;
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

    private Socket eitherWay(Dialer dialer) throws IOException {
        try {
            return dialer.dial(url, DIRECT_MILLIS);
        } catch (IOException notDirectly) {
            try {
                return byProxy(dialer);
            } catch (IOException notByProxy) {
                return dialer.dial(url, 0);
            }
        }
    }

    private Socket byProxy(Dialer dialer) throws IOException {
        Socket socket = dialer.dial(proxy.url(), 0);
        if (isTls(proxy.url())) {
            socket = trust.secure(socket, host(proxy.url()), port(proxy.url()), trust.sockets(Identity.NOBODY));
        }
        if (proxy.isSocks()) {
            Socks.connect(socket, proxy, url);
        } else if (!isForwarded()) {
            String lines = "CONNECT " + address(url) + " HTTP/1.1\r\nHost: " + address(url) + "\r\n" + proxy.header();
            socket.getOutputStream().write((lines + "\r\n").getBytes(UTF_8));
            int code = Connection.Head.read(socket.getInputStream()).code();
            if (code == 407) throw new IOException("proxy authorization required: check its user and password");
            if (code / 100 != 2) throw new IOException("the proxy answered " + code);
        }
        return socket;
    }
}
