// Parks a million virtual threads at once, each 20 frames deep, and then lets them all finish.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

public class ParkedThreads {
    static final int THREADS = 1_000_000;
    static final int DEPTH = 20;

    static final CountDownLatch ARRIVED = new CountDownLatch(THREADS);
    static final CountDownLatch GATE = new CountDownLatch(1);

    static long descend(int depth, long seed, String name) throws InterruptedException {
        if (depth > 1) return descend(depth - 1, seed * 31 + depth, name) * 31 + seed + name.length();
        ARRIVED.countDown();
        GATE.await();
        return seed + name.hashCode();
    }

    public static void main(String[] args) throws InterruptedException {
        AtomicLong checksum = new AtomicLong();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < THREADS; i++) {
                int id = i;
                executor.submit(() -> checksum.addAndGet(descend(DEPTH, id, "task " + id)));
            }
            ARRIVED.await();
            GATE.countDown();
        }
        System.out.println(checksum);
    }
}
