import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Queues virtual threads behind the one carrier. When they run they only park, so nothing in Java asks for memory. */
public class Backlog {
  private static final int THREADS = 25_000;

  private static volatile boolean areAllQueued;

  public static void main(String[] arguments) throws Exception {
    Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
    Runnable holdCarrier =
        () -> {
          while (!areAllQueued) {
            Thread.onSpinWait();
          }
        };
    start.invoke(null, holdCarrier);
    CountDownLatch arrived = new CountDownLatch(THREADS);
    Runnable park =
        () -> {
          arrived.countDown();
          LockSupport.park();
        };
    for (int count = 0; count < THREADS; count++) {
      start.invoke(null, park);
    }
    areAllQueued = true;
    arrived.await();
    System.out.println("few stacks: " + (Files.readAllLines(Path.of("/proc/self/maps")).size() < THREADS / 2));
  }
}
