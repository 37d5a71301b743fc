// Locks with a Java library, on a test's orders. peer.rs describes them.
//   java JavaLocks.java LIBRARY HOST:PORT[,HOST:PORT...] [REDISSON_TOPOLOGY | SPRING_REGISTRY_KEY]

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import net.spy.memcached.AddrUtil;
import net.spy.memcached.ConnectionFactory;
import net.spy.memcached.DefaultConnectionFactory;
import net.spy.memcached.KetamaConnectionFactory;
import net.spy.memcached.MemcachedClient;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;

public class JavaLocks {
    // Longer than any test, so that no expiry or time-out can pass for a release.
    static final Duration LEASE = Duration.ofMinutes(10);

    interface Library {
        /** False if the lock is busy. */
        boolean obey(String order, String name) throws Exception;
    }

    static Library withLocks(Function<String, Lock> locks) {
        return (order, name) -> {
            Lock lock = locks.apply(name);
            if (order.equals("try")) return lock.tryLock();
            if (order.equals("wait")) {
                lock.lock();
            } else {
                lock.unlock();
            }
            return true;
        };
    }

    static Library redisson(String server, String topology, String kind) {
        var config = new Config().setLockWatchdogTimeout(LEASE.toMillis());
        // Its own time-outs are too short for a busy test machine.
        int patience = (int) LEASE.toMillis();
        if (topology.equals("cluster")) {
            config.useClusterServers().addNodeAddress("redis://" + server).setTimeout(patience);
        } else {
            config.useSingleServer().setAddress("redis://" + server).setTimeout(patience);
        }
        RedissonClient client = Redisson.create(config);
        return withLocks(name -> switch (kind) {
            case "redisson-read" -> client.getReadWriteLock(name).readLock();
            case "redisson-write" -> client.getReadWriteLock(name).writeLock();
            default -> client.getLock(name);
        });
    }

    static Library spring(String server, String registryKey, RedisLockType type) {
        var connections = new LettuceConnectionFactory(
                LettuceConnectionFactory.createRedisConfiguration("redis://" + server));
        connections.afterPropertiesSet();
        var registry = new RedisLockRegistry(connections, registryKey, LEASE.toMillis());
        registry.setRedisLockType(type);
        return withLocks(registry::obtain);
    }

    // The usual lock by add. spymemcached has none of its own.
    static Library spymemcached(String servers, ConnectionFactory placement) throws IOException, InterruptedException {
        var client = new MemcachedClient(placement, AddrUtil.getAddresses(servers));
        // It would send the keys of a server that is not connected yet to another.
        while (!client.getUnavailableServers().isEmpty()) Thread.sleep(10);
        return (order, name) -> switch (order) {
            case "try" -> client.add(name, (int) LEASE.toSeconds(), "java").get();
            case "unlock" -> client.delete(name).get();
            default -> throw new IllegalArgumentException("memcached has no waiters");
        };
    }

    static Library open(String[] args) throws IOException, InterruptedException {
        return switch (args[0]) {
            case "redisson", "redisson-read", "redisson-write" -> redisson(args[1], args[2], args[0]);
            case "spring-spin" -> spring(args[1], args[2], RedisLockType.SPIN_LOCK);
            case "spring-pub-sub" -> spring(args[1], args[2], RedisLockType.PUB_SUB_LOCK);
            case "spymemcached" -> spymemcached(args[1], new DefaultConnectionFactory());
            case "spymemcached-ketama" -> spymemcached(args[1], new KetamaConnectionFactory());
            default -> throw new IllegalArgumentException("no library " + args[0]);
        };
    }

    public static void main(String[] args) {
        // The libraries' threads would keep the process alive, so each way out is an exit.
        try (var orders = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
            Library library = open(args);
            for (String line = orders.readLine(); line != null; line = orders.readLine()) {
                String[] words = line.split(" ");
                String success = words[0].equals("unlock") ? "unlocked" : "locked";
                System.out.println(library.obey(words[0], words[1]) ? success : "busy");
            }
            System.exit(0);
        } catch (Exception | LinkageError error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
