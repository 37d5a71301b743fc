package dev.dlock;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.net.URI;
import org.junit.jupiter.api.Test;

/** The table of logins cannot try these with kubectl, which would look the names up. Nothing is sent. */
class ProxyTest {
    @Test
    void noProxyCoversWhatItDoesForKubectl() {
        check(true, "api.example.com", "example.com", " EXAMPLE.com ,", ".example.com", "*.example.com", "a,*",
                "example.com:443", "api.example.com:");
        check(false, "example.com", ".example.com", "ample.com", "example.com:6443", "https://example.com", ",", "");
        check(true, "10.1.2.3", "10.1.2.3", "10.9.9.9/8", "10.1.2.3:443");
        check(false, "10.1.2.3", "2.3", "10.1.*", "11.0.0.0/8", "::/0", "10.1.2.3/40");
        check(true, "[fd00::1]:6443", "fd00:0::1", "[fd00::1]:6443", "fd00::/8");
        check(false, "[fd00::1]:6443", "[fd00::1]:443", "0.0.0.0/0", "fd00::2");
    }

    private static void check(boolean isExempt, String address, String... lists) {
        for (String list : lists) assertEquals(isExempt, Proxy.isExempt(URI.create("https://" + address), list), list);
    }
}
