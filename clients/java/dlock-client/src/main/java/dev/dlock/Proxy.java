package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.proxy.HttpProxyHandler;
import io.netty.handler.proxy.ProxyHandler;
import io.netty.handler.proxy.Socks5ProxyHandler;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProxySelector;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.net.UnknownHostException;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Which proxy a request takes, by kubectl's rules.
 *
 * @param url without the user and password
 * @param origin the setting that names it
 * @param user null if there is none
 */
record Proxy(URI url, String origin, String user, String password) {
    private static final Pattern URL = Pattern.compile("(?:(\\w+)://)?(?:([^:]*)(?::(.*))?@)?([^@/]+)(?:/[^@]*)?");
    private static final Pattern EXEMPTION = Pattern.compile("\\[?(.+?)]?(?:/(\\d{1,3})|(?<=^[^:]{0,255}|]):(\\d*))?");
    private static final Pattern ESCAPE = Pattern.compile("(?:%\\p{XDigit}{2})+");
    private static final String OCTET = "(25[0-5]|2[0-4]\\d|1?\\d?\\d)";
    private static final Pattern IP = Pattern.compile(OCTET + "(\\." + OCTET + "){3}|[\\p{XDigit}]*:[\\p{XDigit}:.]*");

    /** Null if there is none. */
    static Proxy fromEnvironment(URI target) {
        String exemptions = Settings.variable("NO_PROXY").or(() -> Settings.variable("no_proxy")).orElse("");
        if (isLoopback(target) || isExempt(target, exemptions)) return null;
        String name = Route.isTls(target) ? "HTTPS_PROXY" : "HTTP_PROXY";
        return Stream.of(name, name.toLowerCase(Locale.ROOT))
                .flatMap(it -> Settings.variable(it).map(url -> parse(url, it)).stream())
                .findFirst().orElseGet(() -> ofJvm(target));
    }

    /** The one that properties such as https.proxyHost name, or null. */
    static Proxy ofJvm(URI target) {
        ProxySelector selector = ProxySelector.getDefault();
        var chosen = selector == null ? java.net.Proxy.NO_PROXY : selector.select(target).get(0);
        if (chosen.type() != java.net.Proxy.Type.HTTP) return null;
        var address = (InetSocketAddress) chosen.address();
        String host = address.getHostString().replaceFirst("^[^\\[].*:.*", "[$0]");
        return parse(host + ":" + address.getPort(), "the JVM's ProxySelector");
    }

    /** People do not escape a password, and no part of one may be taken for the host. */
    static Proxy parse(String text, String origin) {
        var bad = Settings.unusable(origin + " is not an http://, https:// or socks5:// URL");
        Matcher parts = URL.matcher(text.strip());
        if (!parts.matches()) throw bad;
        String scheme = Objects.requireNonNullElse(parts.group(1), "http").toLowerCase(Locale.ROOT);
        try {
            var url = new URI(scheme + "://" + parts.group(4));
            if (url.getHost() == null || !scheme.matches("https?|socks5h?")) throw bad;
            return new Proxy(url, origin, parts.group(2) == null ? null : unescape(parts.group(2)),
                    unescape(Objects.requireNonNullElse(parts.group(3), "")));
        } catch (URISyntaxException notUrl) {
            throw bad;
        }
    }

    /** Whether a list in the form of NO_PROXY covers a destination. */
    static boolean isExempt(URI target, String list) {
        return Stream.of(list.toLowerCase(Locale.ROOT).split(",")).anyMatch(it -> covers(it.strip(), target));
    }

    static boolean isLoopback(URI target) {
        InetAddress ip = ip(Route.host(target));
        return ip != null ? ip.isLoopbackAddress() : Route.host(target).equals("localhost");
    }

    /** Null unless the text is an IP address. It asks no name server. */
    static InetAddress ip(String text) {
        try {
            return IP.matcher(text).matches() ? InetAddress.getByName(text) : null;
        } catch (UnknownHostException malformed) {
            return null;
        }
    }

    boolean isSocks() {
        return url.getScheme().startsWith("socks");
    }

    /** For an HTTP proxy. */
    HttpHeaders headers() {
        var headers = new DefaultHttpHeaders();
        return user == null ? headers : headers.add("Proxy-Authorization", Credential.basic(user, password));
    }

    ProxyHandler tunnel(InetSocketAddress address) {
        ProxyHandler tunnel = isSocks()
                ? new Socks5ProxyHandler(address, user, password) : new HttpProxyHandler(address, headers());
        // Each request has a time-out of its own.
        tunnel.setConnectTimeoutMillis(0);
        return tunnel;
    }

    @Override
    public String toString() {
        return "the proxy " + Route.address(url) + " that " + origin + " names";
    }

    private static boolean covers(String exemption, URI target) {
        if (exemption.equals("*")) return true;
        Matcher parts = EXEMPTION.matcher(exemption);
        if (!parts.matches()) return false;
        String port = parts.group(3);
        if (port != null && !port.isEmpty() && !port.equals(Integer.toString(Route.port(target)))) return false;
        String name = parts.group(1);
        String host = Route.host(target);
        if (ip(host) != null) return ip(name) != null && isInNetwork(ip(host), ip(name), parts.group(2));
        return host.equals(name) || host.endsWith("." + name.replaceFirst("^\\*?\\.", ""));
    }

    private static boolean isInNetwork(InetAddress ip, InetAddress network, String prefix) {
        int bits = 8 * network.getAddress().length;
        var difference = new BigInteger(1, ip.getAddress()).xor(new BigInteger(1, network.getAddress()));
        return ip.getClass() == network.getClass()
                && difference.bitLength() <= (prefix == null ? 0 : bits - Integer.parseInt(prefix));
    }

    private static String unescape(String text) {
        return ESCAPE.matcher(text).replaceAll(it -> Matcher.quoteReplacement(URLDecoder.decode(it.group(), UTF_8)));
    }
}
