// Parks 200,000 virtual threads at once, and then lets them all finish.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

public class ParkedThreads {
    static final int THREADS = 200_000;

    public static void main(String[] args) throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(THREADS);
        CountDownLatch gate = new CountDownLatch(1);
        AtomicLong checksum = new AtomicLong();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < THREADS; i++) {
                String name = "task " + i;
                executor.submit(() -> {
                    arrived.countDown();
                    gate.await();
                    return checksum.addAndGet(name.hashCode());
                });
            }
            arrived.await();
            gate.countDown();
        }
        System.out.println(checksum);
    }
}
