import java.util.Arrays;
import java.util.concurrent.CountDownLatch;

/** Overflows the highest of several virtual threads' stacks in native code, towards the others. */
public class Overflow {
  static final int THREADS = 16;

  static native long stackAddress();

  /** Recurses without end, but exits with code 3 if it gets down to {@code neighbour}. */
  static native void overflow(long neighbour);

  @SuppressWarnings("restricted")
  public static void main(String[] args) throws InterruptedException {
    System.loadLibrary("carriers");
    long[] addresses = new long[THREADS];
    CountDownLatch arrived = new CountDownLatch(THREADS), never = new CountDownLatch(1);
    Thread[] threads = new Thread[THREADS];
    for (int i = 0; i < THREADS; i++) {
      int id = i;
      threads[i] = Thread.startVirtualThread(() -> {
        addresses[id] = stackAddress();
        arrived.countDown();
        try {
          never.await();
        } catch (InterruptedException chosen) {
          // Addresses that are nearer than this are in the thread's own stack.
          long limit = stackAddress() - 64 * 1024;
          System.out.println("overflowing");
          overflow(Arrays.stream(addresses).filter(address -> address < limit).max().orElse(0));
        }
      });
    }
    arrived.await();
    int highest = 0;
    for (int i = 0; i < THREADS; i++) highest = addresses[i] > addresses[highest] ? i : highest;
    threads[highest].interrupt();
    threads[highest].join();
  }
}
