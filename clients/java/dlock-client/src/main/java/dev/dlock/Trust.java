package dev.dlock;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.net.Socket;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import javax.net.ssl.SNIHostName;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/**
 * Which servers to trust.
 *
 * @param managers null for the JVM's roots
 * @param checksName whether a server's own name and dates must be right
 */
record Trust(TrustManager[] managers, boolean checksName) {
    private static final class Anyone implements X509TrustManager {
        @Override
        public void checkClientTrusted(X509Certificate[] chain, String type) {
        }

        @Override
        public void checkServerTrusted(X509Certificate[] chain, String type) {
        }

        @Override
        public X509Certificate[] getAcceptedIssuers() {
            return new X509Certificate[0];
        }
    }

    static Trust of(Entry cluster) {
        byte[] authorities = cluster.content("certificate-authority");
        if (!cluster.flag("insecure-skip-tls-verify")) return of(authorities);
        if (authorities == null || authorities.length == 0) return new Trust(new TrustManager[] {new Anyone()}, false);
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

    SSLSocketFactory sockets(Identity identity) {
        return Settings.orExplain(() -> {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(identity.managers(), managers, null);
            return context.getSocketFactory();
        });
    }

    /** Begins TLS on a socket, with the server of this name. */
    Socket secure(Socket plain, String name, int port, SSLSocketFactory sockets) throws IOException {
        var socket = (SSLSocket) sockets.createSocket(plain, name, port, true);
        SSLParameters parameters = socket.getSSLParameters();
        if (checksName) parameters.setEndpointIdentificationAlgorithm("HTTPS");
        // By itself the JDK sends no name that lacks a dot.
        if (Proxy.ip(name) == null) parameters.setServerNames(List.of(new SNIHostName(name.replaceFirst("\\.$", ""))));
        socket.setSSLParameters(parameters);
        try {
            socket.startHandshake();
            // The JDK does not check the dates of a certificate that is listed itself.
            if (checksName) ((X509Certificate) socket.getSession().getPeerCertificates()[0]).checkValidity();
            return socket;
        } catch (CertificateException outOfDate) {
            throw new IOException("invalid peer certificate: it has expired, or is not valid yet");
        } catch (IOException failure) {
            if (!(failure.getCause() instanceof CertificateException)) throw failure;
            throw new IOException("invalid peer certificate: " + Failures.words(failure));
        }
    }
}
