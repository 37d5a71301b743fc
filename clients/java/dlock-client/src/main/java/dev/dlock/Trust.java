package dev.dlock;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.IOException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import javax.net.ssl.SNIHostName;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/**
 * Which servers to trust.
 *
 * @param managers null for the JVM's roots
 * @param checksName whether a server's own name and dates must be right
 */
record Trust(TrustManager[] managers, boolean checksName) {
    static Trust of(Entry cluster) {
        byte[] authorities = cluster.content("certificate-authority");
        if (!cluster.flag("insecure-skip-tls-verify")) return of(authorities);
        if (authorities == null || authorities.length == 0) {
            return new Trust(InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), false);
        }
        throw Settings.unusable("the cluster \"" + cluster.name() + "\" has a certificate-authority, which "
                + "insecure-skip-tls-verify would ignore: remove one of them");
    }

    /** With none listed, those in SSL_CERT_FILE or else the JVM's. */
    static Trust of(byte[] authorities) {
        byte[] pem = authorities;
        if (pem == null || pem.length == 0) {
            ObjectNode variable = Json.object().put("SSL_CERT_FILE", System.getenv("SSL_CERT_FILE"));
            pem = Entry.of("variable", variable).content("SSL_CERT_FILE");
        }
        if (pem == null) return new Trust(null, true);
        List<X509Certificate> listed = Pem.certificates(pem);
        if (listed.isEmpty()) throw Settings.unusable("the certificate-authority has no certificate");
        return Settings.orExplain(() -> {
            KeyStore store = KeyStore.getInstance("JKS");
            store.load(null, null);
            for (X509Certificate it : listed) store.setCertificateEntry(Integer.toString(store.size()), it);
            var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            factory.init(store);
            return new Trust(factory.getTrustManagers(), true);
        });
    }

    SSLContext context(Identity identity) {
        return Settings.orExplain(() -> {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(identity.managers(), managers, null);
            return context;
        });
    }

    /** TLS with the server of this name. */
    SslHandler secure(String name, int port, SSLContext context) {
        SSLEngine engine = context.createSSLEngine(name, port);
        engine.setUseClientMode(true);
        SSLParameters parameters = engine.getSSLParameters();
        if (checksName) parameters.setEndpointIdentificationAlgorithm("HTTPS");
        // By itself the JDK sends no name that lacks a dot.
        if (Proxy.ip(name) == null) parameters.setServerNames(List.of(new SNIHostName(name.replaceFirst("\\.$", ""))));
        engine.setSSLParameters(parameters);
        var tls = new SslHandler(engine);
        // Each request has a time-out of its own.
        tls.setHandshakeTimeoutMillis(0);
        return tls;
    }

    /** Gives the result once the peer has proved who it is, or at once if {@code tls} is null. */
    <T> CompletableFuture<T> checked(SslHandler tls, T result) {
        if (tls == null) return CompletableFuture.completedFuture(result);
        return Dialer.stage(tls.handshakeFuture(), result).thenApply(shaken -> {
            try {
                // The JDK does not check the dates of a certificate that is listed itself.
                if (checksName) ((X509Certificate) tls.engine().getSession().getPeerCertificates()[0]).checkValidity();
                return result;
            } catch (CertificateException | IOException outOfDate) {
                throw new CompletionException(new CertificateException("it has expired, or is not valid yet"));
            }
        });
    }
}
