package dev.dlock;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Certificates and keys in PEM, in the forms that kubectl takes. */
final class Pem {
    private static final Pattern BLOCK = Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END");
    private static final int SEQUENCE = 0x30;
    private static final int OCTETS = 0x04;
    private static final byte[] VERSION_ZERO = {0x02, 0x01, 0x00};

    private Pem() {}

    /** Damaged ones are skipped. */
    static List<X509Certificate> certificates(byte[] pem) {
        List<X509Certificate> found = new ArrayList<>();
        for (byte[] der : blocks(pem, "CERTIFICATE")) {
            try {
                var factory = CertificateFactory.getInstance("X.509");
                found.add((X509Certificate) factory.generateCertificate(new ByteArrayInputStream(der)));
            } catch (CertificateException damaged) {
                continue;
            }
        }
        return found;
    }

    /** The key of this certificate, in PKCS 8, PKCS 1 or SEC 1, whatever its label says. */
    static PrivateKey key(byte[] pem, X509Certificate certificate) {
        List<byte[]> keys = pem == null ? List.of() : blocks(pem, "PRIVATE KEY");
        if (keys.isEmpty()) throw Settings.unusable("the client key is missing, encrypted or not in PEM");
        // The JDK reads only PKCS 8, which is either of the others behind the name of its algorithm.
        byte[] algorithm = firstElement(certificate.getPublicKey().getEncoded());
        for (byte[] pkcs8 : List.of(keys.get(0), der(SEQUENCE, VERSION_ZERO, algorithm, der(OCTETS, keys.get(0))))) {
            try {
                var factory = KeyFactory.getInstance(certificate.getPublicKey().getAlgorithm());
                PrivateKey key = factory.generatePrivate(new PKCS8EncodedKeySpec(pkcs8));
                if (belong(key, certificate)) return key;
            } catch (GeneralSecurityException otherForm) {
                continue;
            }
        }
        throw Settings.unusable("the client key does not belong to the client certificate");
    }

    private static boolean belong(PrivateKey key, X509Certificate certificate) throws GeneralSecurityException {
        Signature signature = Signature.getInstance(switch (key.getAlgorithm()) {
            case "RSA" -> "SHA256withRSA";
            case "EC" -> "SHA256withECDSA";
            default -> key.getAlgorithm();
        });
        signature.initSign(key);
        signature.update(VERSION_ZERO);
        byte[] signed = signature.sign();
        signature.initVerify(certificate.getPublicKey());
        signature.update(VERSION_ZERO);
        return signature.verify(signed);
    }

    private static List<byte[]> blocks(byte[] pem, String labelEnd) {
        return BLOCK.matcher(new String(pem, ISO_8859_1)).results().filter(it -> it.group(1).endsWith(labelEnd))
                .map(it -> it.group(2).replaceAll("[^\\p{Alnum}+/]", "")).filter(text -> text.length() % 4 != 1)
                .map(Base64.getDecoder()::decode).toList();
    }

    /** Of a sequence. The element is shorter than 128 bytes. */
    private static byte[] firstElement(byte[] sequence) {
        int start = 2 + (sequence[1] < 0 ? sequence[1] & 0x7f : 0);
        return Arrays.copyOfRange(sequence, start, start + 2 + sequence[start + 1]);
    }

    private static byte[] der(int tag, byte[]... parts) {
        int length = Stream.of(parts).mapToInt(part -> part.length).sum();
        var out = new ByteArrayOutputStream();
        out.write(tag);
        if (length > 0x7f) out.write(length > 0xff ? 0x82 : 0x81);
        if (length > 0xff) out.write(length >> 8);
        out.write(length);
        Stream.of(parts).forEach(out::writeBytes);
        return out.toByteArray();
    }
}
