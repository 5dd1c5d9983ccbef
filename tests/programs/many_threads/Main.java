import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;

/** More virtual threads are alive at once than could each have a stack in a small address space. */
public class Main {
  static final int THREADS = 10_000;

  public static void main(String[] args) throws InterruptedException {
    CountDownLatch arrived = new CountDownLatch(THREADS);
    AtomicInteger finished = new AtomicInteger();
    Thread[] threads = new Thread[THREADS];
    for (int i = 0; i < THREADS; i++) {
      threads[i] = Thread.startVirtualThread(support.Checks.unchecked(() -> {
        arrived.countDown();
        arrived.await();
        finished.incrementAndGet();
      }));
    }
    for (Thread thread : threads) thread.join();
    System.out.println("finished: " + finished);
  }
}
