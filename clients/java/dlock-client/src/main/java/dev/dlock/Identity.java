package dev.dlock;

import java.net.Socket;
import java.security.Principal;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.X509ExtendedKeyManager;

/** A client certificate, or none. */
record Identity(List<X509Certificate> chain, KeyManager[] managers) {
    static final Identity NOBODY = new Identity(List.of(), null);

    /** The JDK's own holds a certificate back if the server does not list its issuer, and so goes on anonymously. */
    private static final class Insistent extends X509ExtendedKeyManager {
        private final List<X509Certificate> chain;
        private final PrivateKey key;

        Insistent(List<X509Certificate> chain, PrivateKey key) {
            this.chain = chain;
            this.key = key;
        }

        @Override
        public String chooseClientAlias(String[] keyTypes, Principal[] issuers, Socket socket) {
            return List.of(keyTypes).contains(key.getAlgorithm()) ? "client" : null;
        }

        @Override
        public String chooseEngineClientAlias(String[] keyTypes, Principal[] issuers, SSLEngine engine) {
            return chooseClientAlias(keyTypes, issuers, null);
        }

        @Override
        public X509Certificate[] getCertificateChain(String alias) {
            return chain.toArray(X509Certificate[]::new);
        }

        @Override
        public PrivateKey getPrivateKey(String alias) {
            return key;
        }

        @Override
        public String[] getClientAliases(String keyType, Principal[] issuers) {
            return new String[] {"client"};
        }

        @Override
        public String[] getServerAliases(String keyType, Principal[] issuers) {
            return null;
        }

        @Override
        public String chooseServerAlias(String keyType, Principal[] issuers, Socket socket) {
            return null;
        }
    }

    /** Both are in PEM. The key may be null, which fails. */
    static Identity of(byte[] certificates, byte[] key) {
        List<X509Certificate> chain = Pem.certificates(certificates);
        if (chain.isEmpty()) throw Settings.unusable("the client certificate is missing, or not in PEM");
        return new Identity(chain, new KeyManager[] {new Insistent(chain, Pem.key(key, chain.get(0)))});
    }

    boolean isSameAs(Identity other) {
        return chain.equals(other.chain);
    }
}
